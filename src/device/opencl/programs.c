/* A device's programs, one for each context, kernel file and dtype, and their launches. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "device/opencl/state.h"

enum { LEAST_SHARED_BYTES = 16 }; /* OpenCL refuses a local argument of no bytes */

typedef struct entry_point {
    struct entry_point *next;
    const char *function;
    cl_kernel kernel;
} entry_point;

struct um_opencl_program {
    um_opencl_program *next;
    cl_context owner; /* retained, so that no later context has its address */
    const um_opencl_source *source;
    int32_t dtype;
    /* Guards the rest, and the kernels' arguments from when they are set until they are queued. */
    pthread_mutex_t lock;
    cl_program built;
    entry_point *entries;
};

static um_status out_of_memory(void) {
    return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while loading an OpenCL kernel");
}

static um_opencl_program *find_or_add(um_opencl_state *state, cl_context owner,
                                      const um_opencl_source *source, int32_t dtype) {
    for (um_opencl_program *program = state->programs; program; program = program->next)
        if (program->owner == owner && program->source == source && program->dtype == dtype)
            return program;
    um_opencl_program *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = (um_opencl_program){
        .next = state->programs, .owner = owner, .source = source, .dtype = dtype};
    pthread_mutex_init(&added->lock, NULL);
    um_opencl.clRetainContext(owner);
    return state->programs = added;
}

/* On success the program is built, and the caller must unlock it. */
static um_status lock_program(um_opencl_state *state, cl_context owner,
                              const um_opencl_source *source, int32_t dtype,
                              um_opencl_program **locked) {
    pthread_mutex_lock(&state->listing);
    um_opencl_program *program = *locked = find_or_add(state, owner, source, dtype);
    pthread_mutex_unlock(&state->listing);
    if (!program)
        return out_of_memory();
    pthread_mutex_lock(&program->lock);
    um_status status =
        program->built ? UM_OK : um_opencl_build(state, owner, source, dtype, &program->built);
    if (status != UM_OK)
        pthread_mutex_unlock(&program->lock);
    return status;
}

static um_status find_kernel(um_opencl_program *program, const char *function, cl_kernel *kernel) {
    for (const entry_point *entry = program->entries; entry; entry = entry->next)
        if (strcmp(entry->function, function) == 0) {
            *kernel = entry->kernel;
            return UM_OK;
        }
    int result;
    *kernel = um_opencl.clCreateKernel(program->built, function, &result);
    if (result)
        return um_fail(UM_DEVICE_FAULT, "cannot load the kernel %s: OpenCL error %d", function,
                       result);
    entry_point *added = malloc(sizeof *added);
    if (!added) {
        um_opencl.clReleaseKernel(*kernel);
        return out_of_memory();
    }
    *added = (entry_point){program->entries, function, *kernel};
    program->entries = added;
    return UM_OK;
}

/* In the order of UM_BUFFER and UM_ARGS in kernel/vendor/opencl.h. */
static int set_arguments(cl_kernel kernel, const um_launch *launch) {
    unsigned index = 0;
    int result = 0;
    for (int i = 0; i < launch->buffer_count && !result; i++) {
        cl_mem memory = launch->buffers[i].base;
        int64_t offset_bytes = memory ? launch->buffers[i].offset_bytes : 0;
        result = um_opencl.clSetKernelArg(kernel, index++, sizeof(cl_mem), (const void *)&memory);
        if (!result)
            result = um_opencl.clSetKernelArg(kernel, index++, sizeof offset_bytes, &offset_bytes);
    }
    if (!result)
        result =
            um_opencl.clSetKernelArg(kernel, index++, (size_t)launch->args_bytes, launch->args);
    size_t shared_bytes = (size_t)um_max(launch->shared_bytes, LEAST_SHARED_BYTES);
    return result ? result : um_opencl.clSetKernelArg(kernel, index, shared_bytes, NULL);
}

static um_status enqueue(um_opencl_program *program, const um_launch *launch,
                         cl_command_queue queue) {
    cl_kernel kernel;
    UM_TRY(find_kernel(program, launch->function, &kernel));
    UM_TRY(um_opencl_check(set_arguments(kernel, launch), "set an OpenCL kernel's arguments"));
    size_t threads = (size_t)launch->threads, all_threads = threads * (size_t)launch->blocks;
    return um_opencl_check(um_opencl.clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all_threads,
                                                            &threads, 0, NULL, NULL),
                           "launch an OpenCL kernel");
}

um_status um_opencl_launch(const um_context *context, const um_launch *launch, void *stream) {
    if (launch->blocks > INT32_MAX)
        return um_fail(UM_UNSUPPORTED,
                       "this call needs %" PRId64 " blocks, beyond the limit of 2^31",
                       launch->blocks);
    const um_opencl_source *source = um_opencl_sources;
    while (source->module && strcmp(source->module, launch->module) != 0)
        source++;
    if (!source->module)
        return um_fail(UM_UNSUPPORTED, "this build has no OpenCL text of %s", launch->module);

    um_opencl_queue queue;
    um_opencl_program *program;
    UM_TRY(um_opencl_resolve_queue(context, stream, &queue));
    UM_TRY(lock_program(context->state, queue.owner, source, launch->dtype, &program));
    um_status status = enqueue(program, launch, queue.queue);
    pthread_mutex_unlock(&program->lock);
    return status;
}

static um_status build_one(const um_context *context, cl_context owner,
                           const um_opencl_source *source, int32_t dtype) {
    um_opencl_program *program;
    UM_TRY(lock_program(context->state, owner, source, dtype, &program));
    pthread_mutex_unlock(&program->lock);
    return UM_OK;
}

um_status um_opencl_build_all(const um_context *context, void *stream) {
    um_opencl_queue queue;
    UM_TRY(um_opencl_resolve_queue(context, stream, &queue));
    for (const um_opencl_source *source = um_opencl_sources; source->module; source++) {
        if (source->needs_doubles && context->lacks_doubles)
            continue;
        if (!source->is_matrix) {
            UM_TRY(build_one(context, queue.owner, source, 0));
        } else if (context->features & UM_MATRIX) {
            UM_TRY(build_one(context, queue.owner, source, UM_F16));
            UM_TRY(build_one(context, queue.owner, source, UM_BF16));
        }
    }
    return UM_OK;
}

static void destroy(um_opencl_program *program) {
    for (entry_point *entry = program->entries, *next; entry; entry = next) {
        next = entry->next;
        um_opencl.clReleaseKernel(entry->kernel);
        free(entry);
    }
    if (program->built)
        um_opencl.clReleaseProgram(program->built);
    um_opencl.clReleaseContext(program->owner);
    pthread_mutex_destroy(&program->lock);
    free(program);
}

void um_opencl_drop_programs(const um_context *context, cl_context owner) {
    um_opencl_state *state = context->state;
    pthread_mutex_lock(&state->listing);
    for (um_opencl_program **link = &state->programs; *link;) {
        um_opencl_program *program = *link;
        if (program->owner == owner) {
            *link = program->next;
            destroy(program);
        } else {
            link = &program->next;
        }
    }
    pthread_mutex_unlock(&state->listing);
}
