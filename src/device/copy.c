#include "device/copy.h"

#include <string.h>

#include "core/tensor.h"
#include "core/threads.h"
#include "device/kernels/memory_args.h"

_Static_assert(UM_COPY_DIMS == UM_MAX_DIMS, "the kernel takes every dimension");

enum { TASK_ELEMENTS = 1 << 16, BLOCKS_PER_UNIT = 16, CPU_TILE = 32, GPU_TILE_SIDE_BITS = 5 };

typedef struct {
    um_copy_args args;
    char *view, *dense;
    int64_t task_elements;
} cpu_copy;

/* Drops dimensions of size 1 and merges those that follow on, for long inner runs. */
static um_copy_args describe(const um_tensor *view, um_copy_direction direction) {
    um_copy_args args = {.count = um_tensor_elements(view),
                         .element_bytes = (int32_t)um_dtype_bytes(view->dtype),
                         .scatters = direction == UM_SCATTER};
    int used = 0;
    for (int d = view->ndim - 1; d >= 0; d--) {
        if (view->shape[d] == 1)
            continue;
        int64_t stride_bytes = view->strides[d] * args.element_bytes;
        if (used && stride_bytes == args.stride_bytes[used - 1] * args.shape[used - 1]) {
            args.shape[used - 1] *= view->shape[d];
        } else {
            args.shape[used] = view->shape[d];
            args.stride_bytes[used++] = stride_bytes;
        }
    }
    while (used < UM_COPY_DIMS)
        args.shape[used++] = 1;
    return args;
}

UM_INLINE void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step,
                        int64_t count, size_t bytes) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, bytes);
}

static void copy_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                          int64_t count, int64_t bytes) {
    if (to_step == bytes && from_step == bytes)
        memcpy(to, from, (size_t)(count * bytes));
    else if (bytes == 4)
        copy_run(to, to_step, from, from_step, count, 4);
    else if (bytes == 8)
        copy_run(to, to_step, from, from_step, count, 8);
    else if (bytes == 16)
        copy_run(to, to_step, from, from_step, count, 16);
    else if (bytes == 2)
        copy_run(to, to_step, from, from_step, count, 2);
    else
        copy_run(to, to_step, from, from_step, count, (size_t)bytes);
}

static void copy_task(void *argument, int32_t task) {
    const cpu_copy *copy = argument;
    const um_copy_args *args = &copy->args;
    int64_t bytes = args->element_bytes, step = args->stride_bytes[0];
    int64_t end = um_min(args->count, (task + 1) * copy->task_elements);
    for (int64_t i = task * copy->task_elements, run; i < end; i += run) {
        run = um_min(end - i, args->shape[0] - i % args->shape[0]);
        char *view = copy->view + um_copy_view_offset(args, i), *dense = copy->dense + i * bytes;
        if (args->scatters)
            copy_elements(view, step, dense, bytes, run, bytes);
        else
            copy_elements(dense, bytes, view, step, run, bytes);
    }
}

/* Two dimensions, of which the view is dense along the outer one. */
static bool is_transposition(const um_copy_args *args) {
    return args->shape[1] > 1 && args->shape[2] == 1 &&
           args->stride_bytes[1] == args->element_bytes;
}

/* In tiles, so that each cache line of the view is used whole. */
static void transpose_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const cpu_copy *copy = argument;
    const um_copy_args *args = &copy->args;
    const int64_t bytes = args->element_bytes, step = args->stride_bytes[0],
                  across = um_ceil_div(args->shape[0], CPU_TILE);
    for (int64_t tile = first; tile < end; tile++) {
        const int64_t i = tile % across * CPU_TILE, top = tile / across * CPU_TILE,
                      run = um_min(CPU_TILE, args->shape[0] - i);
        for (int64_t j = top; j < um_min(top + CPU_TILE, args->shape[1]); j++) {
            char *view = copy->view + i * step + j * bytes,
                 *dense = copy->dense + (j * args->shape[0] + i) * bytes;
            if (args->scatters)
                copy_elements(view, step, dense, bytes, run, bytes);
            else
                copy_elements(dense, bytes, view, step, run, bytes);
        }
    }
}

static int bits_to_cover(int64_t size, int most) {
    int bits = 1;
    while (bits < most && (int64_t)1 << bits < size)
        bits++;
    return bits;
}

static um_status transpose_on_gpu(const um_job *job, const um_copy_args *copy, um_buffer view,
                                  um_buffer dense) {
    const int64_t words = copy->element_bytes / 4, view_pitch = copy->stride_bytes[0] / 4,
                  dense_pitch = copy->shape[0] * words;
    const bool scatters = copy->scatters;
    um_transpose_args args = {.rows = copy->shape[scatters],
                              .columns = copy->shape[!scatters],
                              .from_pitch = scatters ? dense_pitch : view_pitch,
                              .to_pitch = scatters ? view_pitch : dense_pitch,
                              .word_bits = (int32_t)(words / 2)};
    /* A tile is longer one way where the array is narrow the other. */
    const int bits = UM_TRANSPOSE_TILE_BITS - args.word_bits;
    args.row_bits = args.rows < args.columns
                        ? bits_to_cover(args.rows, GPU_TILE_SIDE_BITS)
                        : bits - bits_to_cover(args.columns, GPU_TILE_SIDE_BITS);
    args.column_bits = bits - args.row_bits;
    args.column_tiles = um_ceil_div(args.columns, 1 << args.column_bits);
    const um_launch launch = {
        .module = "memory",
        .function = "um_transpose",
        .blocks = args.column_tiles * um_ceil_div(args.rows, 1 << args.row_bits),
        .threads = UM_COPY_THREADS,
        .shared_bytes = (4 << UM_TRANSPOSE_TILE_BITS) + (copy->element_bytes << args.row_bits),
        .buffer_count = 2,
        .buffers = {scatters ? dense : view, scatters ? view : dense},
        .args = &args,
        .args_bytes = sizeof args,
    };
    return um_job_launch(job, &launch);
}

um_status um_copy_view(const um_job *job, const um_tensor *view, um_buffer dense,
                       um_copy_direction direction) {
    um_copy_args args = describe(view, direction);
    um_buffer strided = {view->base, view->offset_bytes};
    if (um_context_is_cpu(job->context)) {
        int64_t tasks = um_min(um_thread_count(job->call), um_ceil_div(args.count, TASK_ELEMENTS));
        cpu_copy copy = {args, um_buffer_pointer(strided), um_buffer_pointer(dense),
                         um_ceil_div(args.count, tasks)};
        if (is_transposition(&args))
            um_parallel_ranges(job->call, (int32_t)tasks,
                               um_ceil_div(args.shape[0], CPU_TILE) *
                                   um_ceil_div(args.shape[1], CPU_TILE),
                               1, transpose_range, &copy);
        else
            um_parallel(job->call, (int32_t)tasks, copy_task, &copy);
        return UM_OK;
    }
    if (is_transposition(&args) && args.element_bytes >= 4)
        return transpose_on_gpu(job, &args, strided, dense);
    um_launch launch = {
        .module = "memory",
        .function = "um_copy",
        .blocks = um_min(um_ceil_div(args.count, UM_COPY_THREADS),
                         (int64_t)job->context->info.units * BLOCKS_PER_UNIT),
        .threads = UM_COPY_THREADS,
        .buffer_count = 2,
        .buffers = {strided, dense},
        .args = &args,
        .args_bytes = sizeof args,
    };
    return um_job_launch(job, &launch);
}
