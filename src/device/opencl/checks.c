/* Checks the caller's queues and buffers, which drivers would take and then misbehave. */
#include <inttypes.h>

#include "device/opencl/state.h"

enum { WIDE_BYTES = 16 };

um_status um_opencl_resolve_queue(const um_context *context, void *stream, um_opencl_queue *queue) {
    const um_opencl_state *state = context->state;
    UM_TRY(um_opencl_start());
    *queue = state->own;
    if (!stream)
        return UM_OK;
    cl_device_id device;
    uint64_t properties;
    queue->queue = stream;
    if (UM_OPENCL_GET(clGetCommandQueueInfo, stream, UM_CL_QUEUE_CONTEXT, queue->owner) ||
        UM_OPENCL_GET(clGetCommandQueueInfo, stream, UM_CL_QUEUE_DEVICE, device) ||
        UM_OPENCL_GET(clGetCommandQueueInfo, stream, UM_CL_QUEUE_PROPERTIES, properties))
        return um_fail(UM_INVALID, "the stream is not a cl_command_queue");
    if (device != state->device)
        return um_fail(
            UM_INVALID,
            "the queue is of another device than %s; um_opencl_queue_device names its device",
            um_device_label(context->device).text);
    if (properties & UM_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return um_fail(UM_INVALID, "the queue runs out of order; give an in-order queue");
    return UM_OK;
}

static um_status check_access(const um_buffer_use *use) {
    uint64_t flags;
    void *host = NULL;
    UM_TRY(um_opencl_check(UM_OPENCL_GET(clGetMemObjectInfo, use->base, UM_CL_MEM_FLAGS, flags),
                           "query an OpenCL buffer"));
    if (use->kernel_writes && flags & UM_CL_MEM_READ_ONLY)
        return um_fail(UM_INVALID, "%s is written, but its buffer is CL_MEM_READ_ONLY", use->name);
    if (use->kernel_reads && flags & UM_CL_MEM_WRITE_ONLY)
        return um_fail(UM_INVALID, "%s is read, but its buffer is CL_MEM_WRITE_ONLY", use->name);
    /* Some drivers run kernels on the host's memory as it lies. */
    if (flags & UM_CL_MEM_USE_HOST_PTR && (use->kernel_reads || use->kernel_writes))
        UM_OPENCL_GET(clGetMemObjectInfo, use->base, UM_CL_MEM_HOST_PTR, host);
    if ((uintptr_t)host % WIDE_BYTES)
        return um_fail(UM_INVALID,
                       "the buffer of %s uses host memory that is not aligned to %d bytes",
                       use->name, WIDE_BYTES);
    return UM_OK;
}

um_status um_opencl_locate(const um_context *context, const um_buffer_use *use, void *stream,
                           um_buffer *place) {
    um_opencl_queue queue;
    UM_TRY(um_opencl_resolve_queue(context, stream, &queue));
    cl_mem memory = use->base, parent;
    cl_context owner;
    unsigned type;
    size_t bytes, origin = 0;
    if (UM_OPENCL_GET(clGetMemObjectInfo, memory, UM_CL_MEM_TYPE, type) ||
        type != UM_CL_MEM_OBJECT_BUFFER ||
        UM_OPENCL_GET(clGetMemObjectInfo, memory, UM_CL_MEM_CONTEXT, owner) ||
        UM_OPENCL_GET(clGetMemObjectInfo, memory, UM_CL_MEM_SIZE, bytes) ||
        UM_OPENCL_GET(clGetMemObjectInfo, memory, UM_CL_MEM_ASSOCIATED_MEMOBJECT, parent) ||
        (parent && UM_OPENCL_GET(clGetMemObjectInfo, memory, UM_CL_MEM_OFFSET, origin)))
        return um_fail(UM_INVALID, "the base of %s is not an OpenCL buffer", use->name);
    if (owner != queue.owner)
        return um_fail(UM_INVALID,
                       "the buffer of %s is of another cl_context than %s; give a queue of the "
                       "buffer's context as the stream",
                       use->name, stream ? "the queue" : "the default queue");
    if (use->first_byte < 0 || (uint64_t)use->first_byte > bytes ||
        (uint64_t)use->bytes > bytes - (uint64_t)use->first_byte)
        return um_fail(UM_INVALID,
                       "%s spans %" PRId64 " bytes from byte %" PRId64
                       ", but its buffer has only %zu",
                       use->name, use->bytes, use->first_byte, bytes);
    *place = (um_buffer){parent ? parent : memory, (int64_t)origin + use->first_byte};
    return check_access(use);
}
