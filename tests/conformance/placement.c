#include "placement.h"

#include <stdlib.h>

const char *view_name(view_kind view) {
    static const char *const names[] = {"dense",    "shifted", "aligned16", "transposed",
                                        "reversed", "gapped",  "padded",    "repeated"};
    return names[view];
}

static void choose_strides(um_tensor *tensor, view_kind view) {
    int64_t stride = view == VIEW_GAPPED ? 2 : 1;
    for (int i = 0; i < tensor->ndim; i++) {
        int d = view == VIEW_TRANSPOSED ? i : tensor->ndim - 1 - i;
        tensor->strides[d] = view == VIEW_REVERSED ? -stride : stride;
        stride = stride * tensor->shape[d] + (view == VIEW_PADDED ? 3 : 0);
    }
}

placement placement_new(um_device device, const host_array *array, operand_role role,
                        view_kind view) {
    placement placed = {.array = array, .role = role};
    if (!array->dtype)
        return placed;
    um_tensor *tensor = &placed.tensor;
    *tensor = um_tensor_dense(NULL, device, array->dtype, array->ndim, array->shape);
    choose_strides(tensor, view);
    if (view == VIEW_REPEATED && role == ROLE_INPUT && array_repeats_first(array))
        tensor->strides[0] = 0;

    int64_t element = um_dtype_bytes(array->dtype), before = 0, after = array->count ? element : 0;
    for (int d = 0; d < tensor->ndim && array->count; d++) {
        int64_t reach = tensor->strides[d] * (tensor->shape[d] - 1) * element;
        before += um_max(-reach, 0);
        after += um_max(reach, 0);
    }
    int64_t canary = role == ROLE_INPUT ? 0 : CANARY_BYTES;
    int64_t shift = view == VIEW_SHIFTED ? element : view == VIEW_ALIGNED_16 ? 16 : 0;
    tensor->offset_bytes = canary + shift + before;
    placed.bytes = tensor->offset_bytes + after + canary;
    placed.written = allocate_zeroed(placed.bytes);
    require_ok(um_memory_allocate(device, placed.bytes, &tensor->base));
    return placed;
}

void placement_free(placement *placed) {
    require_ok(um_memory_free(placed->tensor.device, placed->tensor.base));
    free(placed->written);
}

/* How many elements at a time follow one another in memory. */
static int64_t run_length(const um_tensor *tensor) {
    int64_t run = 1;
    for (int d = tensor->ndim - 1; d >= 0 && tensor->strides[d] == run; d--)
        run *= tensor->shape[d];
    return run;
}

static int64_t element_offset(const um_tensor *tensor, int64_t index) {
    int64_t offset = 0;
    for (int d = tensor->ndim - 1; d >= 0; d--) {
        offset += index % tensor->shape[d] * tensor->strides[d];
        index /= tensor->shape[d];
    }
    return tensor->offset_bytes + offset * um_dtype_bytes(tensor->dtype);
}

void placement_write(placement *placed, uint8_t garbage) {
    if (!placed->bytes)
        return;
    const um_tensor *tensor = &placed->tensor;
    int64_t run = run_length(tensor), element = um_dtype_bytes(tensor->dtype);
    memset(placed->written, garbage, (size_t)placed->bytes);
    for (int64_t i = 0; i < placed->array->count && placed->role != ROLE_OUTPUT; i += run)
        memcpy(placed->written + element_offset(tensor, i),
               (const char *)placed->array->values + i * element, (size_t)(run * element));
    require_ok(
        um_memory_write(tensor->device, tensor->base, 0, placed->written, placed->bytes, NULL));
}

/* Large allocations cross in pieces, since fresh host memory costs more than the transfer. */
static uint8_t piece[4 << 20];

bool placement_is_unchanged(const placement *placed) {
    const um_tensor *tensor = &placed->tensor;
    for (int64_t at = 0; at < placed->bytes; at += sizeof piece) {
        int64_t bytes = um_min(placed->bytes - at, sizeof piece);
        require_ok(um_memory_read(tensor->device, tensor->base, at, piece, bytes, NULL));
        if (memcmp(piece, placed->written + at, (size_t)bytes) != 0)
            return false;
    }
    return true;
}

bool placement_read(const placement *placed, const host_array *result) {
    if (!placed->bytes)
        return true;
    const um_tensor *tensor = &placed->tensor;
    int64_t run = run_length(tensor), element = um_dtype_bytes(tensor->dtype);
    uint8_t *found = allocate_zeroed(placed->bytes);
    require_ok(um_memory_read(tensor->device, tensor->base, 0, found, placed->bytes, NULL));
    for (int64_t i = 0; i < result->count; i += run) {
        int64_t offset = element_offset(tensor, i);
        memcpy((char *)result->values + i * element, found + offset, (size_t)(run * element));
        memcpy(found + offset, placed->written + offset, (size_t)(run * element));
    }
    bool intact = memcmp(found, placed->written, (size_t)placed->bytes) == 0;
    free(found);
    return intact;
}

um_call workspace_add(um_device device, um_call call, int64_t bytes, uint8_t garbage) {
    if (!bytes)
        return call;
    call.workspace_offset_bytes = CANARY_BYTES + 16;
    call.workspace_bytes = bytes;
    int64_t whole = call.workspace_offset_bytes + bytes + CANARY_BYTES;
    require_ok(um_memory_allocate(device, whole, &call.workspace));
    memset(piece, garbage, (size_t)um_min(whole, sizeof piece));
    for (int64_t at = 0; at < whole; at += sizeof piece)
        require_ok(um_memory_write(device, call.workspace, at, piece,
                                   um_min(whole - at, sizeof piece), NULL));
    return call;
}

static bool holds_only(um_device device, const void *base, int64_t at, int64_t bytes,
                       uint8_t garbage) {
    require_ok(um_memory_read(device, base, at, piece, bytes, NULL));
    return piece[0] == garbage && memcmp(piece, piece + 1, (size_t)bytes - 1) == 0;
}

bool workspace_is_guarded(um_device device, const um_call *call, uint8_t garbage) {
    int64_t start = call->workspace_offset_bytes, end = start + call->workspace_bytes;
    return !call->workspace || (holds_only(device, call->workspace, 0, start, garbage) &&
                                holds_only(device, call->workspace, end, CANARY_BYTES, garbage));
}
