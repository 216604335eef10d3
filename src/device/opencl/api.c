/* The functions of unmoat/opencl.h. */
#include "unmoat/opencl.h"

#include "device/opencl/state.h"

um_status um_opencl_queue_device(void *queue, um_device *device) {
    if (!queue || !device)
        return um_fail(UM_INVALID, "%s is a null pointer", queue ? "device" : "queue");
    UM_TRY(um_opencl_start());
    cl_device_id wanted;
    if (UM_OPENCL_GET(clGetCommandQueueInfo, queue, UM_CL_QUEUE_DEVICE, wanted))
        return um_fail(UM_INVALID, "queue is not a cl_command_queue");
    for (int32_t i = 0; i < um_opencl.device_count; i++)
        if (um_opencl.devices[i] == wanted) {
            *device = (um_device){UM_OPENCL, i};
            return UM_OK;
        }
    return um_fail(UM_UNSUPPORTED,
                   "the queue is of a sub-device or a custom device; give one of a whole device");
}

static um_status context_of(void *queue, const um_context **context) {
    um_device device;
    UM_TRY(um_opencl_queue_device(queue, &device));
    return um_context_get(device, context);
}

um_status um_opencl_queue_prepare(void *queue) {
    const um_context *context;
    UM_TRY(context_of(queue, &context));
    return um_opencl_build_all(context, queue);
}

um_status um_opencl_queue_forget(void *queue) {
    const um_context *context;
    um_opencl_queue resolved;
    UM_TRY(context_of(queue, &context));
    UM_TRY(um_opencl_resolve_queue(context, queue, &resolved));
    um_opencl_drop_programs(context, resolved.owner);
    return UM_OK;
}
