/* The OpenCL back end. Each device has a context and a queue of ours, for callers who bring none.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "device/opencl/state.h"

enum { BLOCKING = 1 };

static um_status count(int32_t *devices) {
    UM_TRY(um_opencl_start());
    *devices = um_opencl.device_count;
    return UM_OK;
}

static um_status attach(um_context *context, um_opencl_state *state) {
    state->device = um_opencl.devices[context->device.index];
    UM_TRY(um_opencl_read_traits(state->device, &state->traits));
    UM_TRY(um_opencl_choose_code(&state->traits, context, &state->options));
    int result;
    const intptr_t properties[] = {UM_CL_CONTEXT_PLATFORM, (intptr_t)state->traits.platform, 0};
    state->own.owner =
        um_opencl.clCreateContext(properties, 1, &state->device, NULL, NULL, &result);
    UM_TRY(um_opencl_check(result, "open the OpenCL device"));
    state->own.queue = um_opencl.clCreateCommandQueue(state->own.owner, state->device, 0, &result);
    if (result)
        um_opencl.clReleaseContext(state->own.owner);
    return um_opencl_check(result, "create an OpenCL queue");
}

static um_status open_opencl(um_context *context) {
    um_opencl_state *state = context->state = calloc(1, sizeof *state);
    if (!state)
        return um_fail(UM_OUT_OF_MEMORY,
                       "out of memory on the host while opening an OpenCL device");
    pthread_mutex_init(&state->listing, NULL);
    um_status status = attach(context, state);
    if (status != UM_OK)
        free(state);
    return status;
}

static um_status allocate(const um_context *context, int64_t bytes, void **base) {
    const um_opencl_state *state = context->state;
    UM_TRY(um_opencl_start());
    int result;
    *base = um_opencl.clCreateBuffer(state->own.owner, UM_CL_MEM_READ_WRITE, (size_t)bytes, NULL,
                                     &result);
    if (result == UM_CL_INVALID_BUFFER_SIZE || result == UM_CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return um_fail(UM_OUT_OF_MEMORY,
                       "out of memory on %s: cannot allocate %" PRId64
                       " bytes (one buffer holds at most %" PRIu64 ")",
                       um_device_label(context->device).text, bytes,
                       state->traits.most_buffer_bytes);
    return um_opencl_check(result, "allocate an OpenCL buffer");
}

static um_status release(const um_context *context, void *base) {
    UM_TRY(um_opencl_start());
    return um_opencl_check(um_opencl.clReleaseMemObject(base), "free an OpenCL buffer");
}

static um_status begin_copy(const um_context *context, um_buffer buffer, int64_t bytes,
                            void *stream, um_opencl_queue *queue) {
    const um_buffer_use use = {
        .name = "the copy", .base = buffer.base, .first_byte = buffer.offset_bytes, .bytes = bytes};
    um_buffer place;
    UM_TRY(um_opencl_locate(context, &use, stream, &place));
    return um_opencl_resolve_queue(context, stream, queue);
}

static um_status write_bytes(const um_context *context, um_buffer to, const void *host,
                             int64_t bytes, void *stream) {
    um_opencl_queue queue;
    UM_TRY(begin_copy(context, to, bytes, stream, &queue));
    int result =
        um_opencl.clEnqueueWriteBuffer(queue.queue, to.base, BLOCKING, (size_t)to.offset_bytes,
                                       (size_t)bytes, host, 0, NULL, NULL);
    /* A blocking write promises only that the host's bytes have been taken. */
    return um_opencl_check(result ? result : um_opencl.clFinish(queue.queue),
                           "copy to the OpenCL device");
}

static um_status read_bytes(const um_context *context, um_buffer from, void *host, int64_t bytes,
                            void *stream) {
    um_opencl_queue queue;
    UM_TRY(begin_copy(context, from, bytes, stream, &queue));
    return um_opencl_check(um_opencl.clEnqueueReadBuffer(queue.queue, from.base, BLOCKING,
                                                         (size_t)from.offset_bytes, (size_t)bytes,
                                                         host, 0, NULL, NULL),
                           "copy from the OpenCL device");
}

static um_status prepare(const um_context *context) { return um_opencl_build_all(context, NULL); }

static um_status wait_for_queue(const um_context *context, void *stream) {
    um_opencl_queue queue;
    UM_TRY(um_opencl_resolve_queue(context, stream, &queue));
    return um_opencl_check(um_opencl.clFinish(queue.queue), "finish the queue's work");
}

const um_backend_ops um_opencl_backend = {
    .count = count,
    .open = open_opencl,
    .allocate = allocate,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
    .prepare = prepare,
    .wait = wait_for_queue,
    .launch = um_opencl_launch,
    .locate = um_opencl_locate,
};
