/* The read floor that benchmarks compare with. */
#include "device/scan.h"

#include "core/tensor.h"
#include "device/kernels/memory_args.h"
#include "device/operation.h"

enum { THREADS_PER_UNIT = 1024 };

um_status um_memory_scan(const um_tensor *tensor, const um_call *call) {
    const um_context *context;
    UM_TRY(um_call_resolve(&call));
    UM_TRY(um_tensor_check("tensor", tensor));
    UM_TRY(um_context_get(tensor->device, &context));
    um_buffer buffer = {tensor->base, tensor->offset_bytes};
    um_scan_args args = {um_tensor_elements(tensor) * um_dtype_bytes(tensor->dtype)};
    if (!args.bytes)
        return UM_OK;
    if (!tensor->base)
        return um_fail(UM_INVALID, "the base of tensor is a null pointer");
    if (!um_tensor_is_dense(tensor) || um_misalignment(tensor->device, buffer, 16))
        return um_fail(UM_INVALID, "a scanned tensor must be dense and aligned to 16 bytes");
    if (um_context_is_cpu(context)) {
        um_scan_cpu(call, um_buffer_pointer(buffer), args.bytes);
        return UM_OK;
    }
    const um_buffer_use use = {"tensor", buffer.base, buffer.offset_bytes, args.bytes, true, false};
    um_buffer place;
    if (context->ops->locate)
        UM_TRY(context->ops->locate(context, &use, call->stream, &place));
    um_launch launch = {
        .module = "memory",
        .function = "um_scan",
        .blocks = (int64_t)context->info.units * THREADS_PER_UNIT / UM_SCAN_THREADS,
        .threads = UM_SCAN_THREADS,
        .buffer_count = 2,
        .buffers = {buffer, {NULL, 0}},
        .args = &args,
        .args_bytes = sizeof args,
    };
    return context->ops->launch(context, &launch, call->stream);
}
