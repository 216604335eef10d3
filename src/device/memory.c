/* Device memory for callers that have no framework to get it from. */
#include <inttypes.h>

#include "device/device.h"

um_status um_memory_allocate(um_device device, int64_t bytes, void **base) {
    const um_context *context;
    if (!base)
        return um_fail(UM_INVALID, "base is a null pointer");
    if (bytes < 0)
        return um_fail(UM_INVALID, "bytes=%" PRId64 " is negative", bytes);
    UM_TRY(um_context_get(device, &context));
    void *allocated = NULL;
    if (bytes)
        UM_TRY(context->ops->allocate(context, bytes, &allocated));
    *base = allocated;
    return UM_OK;
}

um_status um_memory_free(um_device device, void *base) {
    const um_context *context;
    UM_TRY(um_context_get(device, &context));
    return base ? context->ops->release(context, base) : UM_OK;
}

static um_status check_transfer(const void *base, int64_t offset_bytes, const void *host,
                                int64_t bytes) {
    if (bytes < 0 || offset_bytes < 0)
        return um_fail(UM_INVALID,
                       "bytes=%" PRId64 " and offset_bytes=%" PRId64 " must not be negative", bytes,
                       offset_bytes);
    if (bytes && (!base || !host))
        return um_fail(UM_INVALID, "%s is a null pointer", base ? "host" : "base");
    return UM_OK;
}

um_status um_memory_write(um_device device, void *base, int64_t offset_bytes, const void *host,
                          int64_t bytes, void *stream) {
    const um_context *context;
    UM_TRY(check_transfer(base, offset_bytes, host, bytes));
    UM_TRY(um_context_get(device, &context));
    um_buffer to = {base, offset_bytes};
    return bytes ? context->ops->write(context, to, host, bytes, stream) : UM_OK;
}

um_status um_memory_read(um_device device, const void *base, int64_t offset_bytes, void *host,
                         int64_t bytes, void *stream) {
    const um_context *context;
    UM_TRY(check_transfer(base, offset_bytes, host, bytes));
    UM_TRY(um_context_get(device, &context));
    um_buffer from = {(void *)base, offset_bytes};
    return bytes ? context->ops->read(context, from, host, bytes, stream) : UM_OK;
}
