/* The checks of a call's tensors. None makes a system call. */
#include <inttypes.h>

#include "comm/communicator.h"
#include "core/tensor.h"

static bool is_same_device(um_device a, um_device b) {
    return a.backend == b.backend && a.index == b.index;
}

um_status um_comm_check_rank(const um_comm *comm, const char *name, int32_t rank) {
    if (rank < 0 || rank >= comm->info.ranks)
        return um_fail(UM_INVALID, "%s=%d is not one of the %d ranks", name, rank,
                       comm->info.ranks);
    return UM_OK;
}

um_status um_comm_check_operand(const um_comm *comm, um_comm_operand *operand) {
    const um_tensor *tensor = operand->tensor;
    const char *name = operand->name;
    UM_TRY(um_tensor_check(name, tensor));
    if (!is_same_device(tensor->device, (um_device){UM_CPU, 0}) &&
        !is_same_device(tensor->device, comm->info.device))
        return um_fail(UM_INVALID, "%s is on %s, but this communicator was made for %s", name,
                       um_device_label(tensor->device).text,
                       um_device_label(comm->info.device).text);
    const int64_t element_bytes = um_dtype_bytes(tensor->dtype);
    operand->count = um_tensor_elements(tensor);
    operand->bytes = operand->count * element_bytes;
    if (!operand->count)
        return UM_OK;
    if (!tensor->base)
        return um_fail(UM_INVALID, "the base of %s is a null pointer", name);
    if (!um_tensor_is_dense(tensor))
        return um_fail(UM_INVALID, "%s has shape %s and strides %s; it must be dense", name,
                       um_shape_describe(tensor->ndim, tensor->shape).text,
                       um_shape_describe(tensor->ndim, tensor->strides).text);
    if (um_misalignment(tensor->device, (um_buffer){tensor->base, tensor->offset_bytes},
                        element_bytes))
        return um_fail(UM_INVALID, "%s is not aligned to its %" PRId64 "-byte elements", name,
                       element_bytes);
    return UM_OK;
}

/* Its place in an allocation, or where bases are addresses, in all memory. */
static um_status locate(const um_comm *comm, const um_comm_operand *operand, void *stream,
                        um_buffer *place) {
    const um_tensor *tensor = operand->tensor;
    if (!tensor || !operand->bytes)
        return UM_OK;
    if (tensor->device.backend == UM_CPU || !comm->context->ops->locate) {
        place->offset_bytes = (int64_t)((uintptr_t)tensor->base + (uint64_t)tensor->offset_bytes);
        return UM_OK;
    }
    const um_buffer_use use = {operand->name,  tensor->base, tensor->offset_bytes,
                               operand->bytes, false,        false};
    return comm->context->ops->locate(comm->context, &use, stream, place);
}

um_status um_comm_check_places(const um_comm *comm, const um_comm_operand *in,
                               const um_comm_operand *out, const um_collective *collective) {
    if (in->tensor && out->tensor && !is_same_device(in->tensor->device, out->tensor->device))
        return um_fail(UM_INVALID, "%s is on %s but %s is on %s; they must be on one device",
                       out->name, um_device_label(out->tensor->device).text, in->name,
                       um_device_label(in->tensor->device).text);
    um_buffer in_place = {0}, out_place = {0};
    UM_TRY(locate(comm, in, collective->call->stream, &in_place));
    UM_TRY(locate(comm, out, collective->call->stream, &out_place));
    const int64_t lead =
        (int64_t)((uint64_t)out_place.offset_bytes - (uint64_t)in_place.offset_bytes);
    if (!in->bytes || !out->bytes || in_place.base != out_place.base || lead >= in->bytes ||
        lead <= -out->bytes)
        return UM_OK;
    const int kind = collective->signature.kind;
    if (um_kind_stacks_in(kind) == um_kind_stacks_out(kind)) {
        if (!lead && in->bytes == out->bytes)
            return UM_OK;
        return um_fail(UM_INVALID, "%s overlaps %s; they must be apart, or the same memory",
                       out->name, in->name);
    }
    const um_comm_operand *block = um_kind_stacks_in(kind) ? out : in;
    if ((block == out ? lead : -lead) == comm->info.rank * block->bytes)
        return UM_OK;
    return um_fail(UM_INVALID, "%s overlaps %s; it must be apart, or this rank's block, number %d",
                   block->name, (block == out ? in : out)->name, comm->info.rank);
}
