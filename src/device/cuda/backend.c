/* The CUDA back end. Every call makes the device's primary context current and then restores the
 * caller's, so it works on any thread and changes no thread's device. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "device/cuda/state.h"
#include "kernel/targets.h"

enum { CAPABILITY_RUN_ON_HARDWARE = 90, CAPABILITY_WITH_BF16 = 80 };

um_status um_cuda_enter(const um_context *context) {
    const um_cuda_state *state = context->state;
    UM_TRY(um_cuda_start()); /* refuses a forked child */
    return um_cuda_check(um_cuda.cuCtxPushCurrent_v2(state->primary), "use the CUDA device");
}

um_status um_cuda_leave(um_status status) {
    CUcontext ours;
    um_cuda.cuCtxPopCurrent_v2(&ours);
    return status;
}

static um_modules *modules_of(const um_context *context) {
    return &((um_cuda_state *)context->state)->modules;
}

static um_status count(int32_t *devices) {
    UM_TRY(um_cuda_start());
    *devices = um_cuda.device_count;
    return UM_OK;
}

static um_status read_attribute(int device, CUdevice_attribute attribute, int *value) {
    return um_cuda_check(um_cuda.cuDeviceGetAttribute(value, attribute, device),
                         "query the CUDA device");
}

static um_status describe(int device, um_device_info *info, int *capability) {
    int major, minor, cache_bytes;
    size_t memory_bytes;
    UM_TRY(read_attribute(device, UM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    UM_TRY(read_attribute(device, UM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    UM_TRY(read_attribute(device, UM_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->units));
    UM_TRY(read_attribute(device, UM_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &cache_bytes));
    UM_TRY(
        um_cuda_check(um_cuda.cuDeviceTotalMem_v2(&memory_bytes, device), "query the CUDA device"));
    UM_TRY(um_cuda_check(um_cuda.cuDeviceGetName(info->name, sizeof info->name, device),
                         "query the CUDA device"));
    *capability = major * 10 + minor;
    info->evidence =
        *capability == CAPABILITY_RUN_ON_HARDWARE ? UM_EVIDENCE_HARDWARE : UM_EVIDENCE_SIMULATOR;
    info->wave_width = 32;
    info->memory_bytes = (int64_t)memory_bytes;
    info->cache_bytes = cache_bytes;
    snprintf(info->architecture, sizeof info->architecture, "sm_%d", *capability);
    snprintf(info->driver, sizeof info->driver, "%d.%d", um_cuda.version / 1000,
             um_cuda.version % 1000 / 10);
    return UM_OK;
}

/* `attributes` has room for two. */
static um_cuda_launch configure(const um_launch *launch, void *stream,
                                um_cuda_attribute *attributes) {
    unsigned used = 0;
    if (launch->cluster > 1)
        attributes[used++] = (um_cuda_attribute){UM_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                 {(unsigned)launch->cluster, 1, 1}};
    if (launch->overlaps)
        attributes[used++] =
            (um_cuda_attribute){UM_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    return (um_cuda_launch){{(unsigned)launch->blocks, 1, 1},
                            {(unsigned)launch->threads, 1, 1},
                            (unsigned)launch->shared_bytes,
                            stream,
                            attributes,
                            used};
}

/* A cluster lies within one group of units, and the groups differ from card to card. */
static um_status measure_clusters(um_context *context) {
    void *any;
    UM_TRY(um_modules_function(modules_of(context), "memory", "um_scan", &any));
    context->cluster_blocks[1] = context->info.units;
    for (int size = 2; size <= UM_MAX_CLUSTER; size++) {
        um_launch launch = {.blocks = size,
                            .threads = 32,
                            .cluster = size,
                            .shared_bytes = UM_TARGET_SHARED_BYTES(context->target)};
        um_cuda_attribute attributes[2];
        um_cuda_launch config = configure(&launch, NULL, attributes);
        int clusters = 0;
        if (!um_cuda.cuOccupancyMaxActiveClusters(&clusters, any, &config))
            context->cluster_blocks[size] = clusters * size;
    }
    return UM_OK;
}

static um_status attach(um_context *context, int device, int capability) {
    um_cuda_state *state = context->state;
    UM_TRY(um_cuda_check(um_cuda.cuDevicePrimaryCtxRetain(&state->primary, device),
                         "open the CUDA device"));
    if (um_cuda_blas_found())
        context->features |= UM_BLAS | (capability >= CAPABILITY_WITH_BF16 ? UM_BLAS_BF16 : 0);
    if (!(context->features & UM_CLUSTERS))
        return UM_OK;
    UM_TRY(um_cuda_enter(context));
    return um_cuda_leave(measure_clusters(context));
}

static um_status open_cuda(um_context *context) {
    int device, capability;
    UM_TRY(
        um_cuda_check(um_cuda.cuDeviceGet(&device, context->device.index), "find the CUDA device"));
    UM_TRY(describe(device, &context->info, &capability));
    UM_TRY(um_cuda_choose_code(context, capability));
    um_cuda_state *state = context->state = calloc(1, sizeof *state);
    if (!state)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while opening a CUDA device");
    um_modules_init(&state->modules, context, &um_cuda_loader);
    um_status status = attach(context, device, capability);
    if (status != UM_OK)
        free(state);
    return status;
}

static um_status allocate(const um_context *context, int64_t bytes, void **base) {
    um_cuda_address address = 0;
    UM_TRY(um_cuda_enter(context));
    CUresult result = um_cuda.cuMemAlloc_v2(&address, (size_t)bytes);
    *base = (void *)(uintptr_t)address;
    if (result == UM_CUDA_ERROR_OUT_OF_MEMORY)
        return um_cuda_leave(um_fail(UM_OUT_OF_MEMORY,
                                     "out of memory on %s: cannot allocate %" PRId64 " bytes",
                                     um_device_label(context->device).text, bytes));
    return um_cuda_leave(um_cuda_check(result, "allocate GPU memory"));
}

/* A garbage collector may call this in the middle of anyone's graph capture. */
static um_status release(const um_context *context, void *base) {
    UM_TRY(um_cuda_enter(context));
    const unsigned mode = um_cuda_loader.exchange_capture_mode(UM_CU_STREAM_CAPTURE_MODE_RELAXED);
    const CUresult result = um_cuda.cuMemFree_v2((uintptr_t)base);
    um_cuda_loader.exchange_capture_mode(mode);
    return um_cuda_leave(um_cuda_check(result, "free GPU memory"));
}

static um_status write_bytes(const um_context *context, um_buffer to, const void *host,
                             int64_t bytes, void *stream) {
    UM_TRY(um_cuda_enter(context));
    CUresult result =
        um_cuda.cuMemcpyHtoDAsync_v2(um_cuda_address_of(to), host, (size_t)bytes, stream);
    return um_cuda_leave(
        um_cuda_check(result ? result : um_cuda.cuStreamSynchronize(stream), "copy to the GPU"));
}

static um_status read_bytes(const um_context *context, um_buffer from, void *host, int64_t bytes,
                            void *stream) {
    UM_TRY(um_cuda_enter(context));
    CUresult result =
        um_cuda.cuMemcpyDtoHAsync_v2(host, um_cuda_address_of(from), (size_t)bytes, stream);
    return um_cuda_leave(
        um_cuda_check(result ? result : um_cuda.cuStreamSynchronize(stream), "copy from the GPU"));
}

static um_status prepare(const um_context *context) {
    UM_TRY(um_cuda_enter(context));
    um_status status = um_modules_load_all(modules_of(context));
    if (status == UM_OK && context->features & UM_BLAS)
        status = um_cuda_blas_prepare(context);
    return um_cuda_leave(status);
}

static um_status wait_for_stream(const um_context *context, void *stream) {
    UM_TRY(um_cuda_enter(context));
    return um_cuda_leave(
        um_cuda_check(um_cuda.cuStreamSynchronize(stream), "finish the stream's work"));
}

static um_status launch_entered(const um_context *context, const um_launch *launch, void *stream) {
    void *function;
    UM_TRY(um_modules_function(modules_of(context), launch->module, launch->function, &function));
    um_cuda_address addresses[UM_MAX_BUFFERS];
    void *parameters[UM_MAX_BUFFERS + 1];
    for (int i = 0; i < launch->buffer_count; i++) {
        addresses[i] = um_cuda_address_of(launch->buffers[i]);
        parameters[i] = &addresses[i];
    }
    parameters[launch->buffer_count] = (void *)launch->args;

    um_cuda_attribute attributes[2];
    um_cuda_launch config = configure(launch, stream, attributes);
    const bool has_turn = launch->shares_device && um_cuda_take_turn(stream);
    /* Only this target's code waits for its inputs, so no other may overlap. */
    CUresult result =
        context->target == UM_TARGET_SM90
            ? um_cuda.cuLaunchKernelEx(&config, function, parameters, NULL)
            : um_cuda.cuLaunchKernel(function, config.grid[0], 1, 1, config.block[0], 1, 1,
                                     config.shared_bytes, stream, parameters, NULL);
    if (has_turn)
        um_cuda_end_turn();
    return um_cuda_check(result, "launch a GPU kernel");
}

static um_status launch_kernel(const um_context *context, const um_launch *launch, void *stream) {
    if (launch->blocks > INT32_MAX)
        return um_fail(UM_UNSUPPORTED,
                       "this call needs %" PRId64 " blocks, beyond the limit of 2^31",
                       launch->blocks);
    UM_TRY(um_cuda_enter(context));
    return um_cuda_leave(launch_entered(context, launch, stream));
}

static um_status multiply(const um_context *context, const um_product *product, void *stream) {
    UM_TRY(um_cuda_enter(context));
    return um_cuda_leave(um_cuda_blas_multiply(context, product, stream));
}

static um_status map_tiles(const um_context *context, const um_tiled_array *array,
                           um_tile_map *map) {
    const uint64_t row_bytes = (uint64_t)array->row_bytes,
                   sizes[] = {row_bytes, (uint64_t)array->rows};
    const uint32_t box[] = {128, (uint32_t)array->box_rows}, steps[] = {1, 1};
    UM_TRY(um_cuda_enter(context));
    return um_cuda_leave(um_cuda_check(
        um_cuda.cuTensorMapEncodeTiled(
            map, UM_CU_TENSOR_MAP_DATA_TYPE_UINT8, 2,
            (void *)(uintptr_t)um_cuda_address_of(array->buffer), sizes, &row_bytes, box, steps,
            UM_CU_TENSOR_MAP_INTERLEAVE_NONE, UM_CU_TENSOR_MAP_SWIZZLE_128B,
            UM_CU_TENSOR_MAP_L2_PROMOTION_L2_128B, UM_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe an array to the copy engine"));
}

const um_backend_ops um_cuda_backend = {
    .count = count,
    .open = open_cuda,
    .allocate = allocate,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
    .prepare = prepare,
    .wait = wait_for_stream,
    .launch = launch_kernel,
    .multiply = multiply,
    .map_tiles = map_tiles,
    .peers = &um_cuda_peers,
    .guests = &um_cuda_guests,
};
