#include "device/operation.h"

#include <inttypes.h>
#include <string.h>

#include "core/tensor.h"
#include "device/copy.h"

enum { WIDE_BYTES = 16, LINE_BYTES = 64, NOT_STAGED = -1 };

/* The workspace holds the dense copies of views, then the kernel's own part. */
typedef struct {
    const um_kernel *kernel;
    int64_t staged_at[UM_MAX_OPERANDS];
    int64_t kernel_at, bytes;
    bool has_output;
} layout;

static const um_call default_call = {.size = sizeof(um_call)};

void um_operation_add(um_operation *operation, const char *name, const um_tensor *tensor,
                      uint32_t access, um_buffer *buffer) {
    if (um_tensor_present(tensor))
        operation->operands[operation->operand_count++] =
            (um_operand){name, tensor, access, buffer};
}

static bool is_aligned(const um_tensor *tensor, int64_t bytes) {
    return !um_misalignment(tensor->device, (um_buffer){tensor->base, tensor->offset_bytes}, bytes);
}

um_status um_call_resolve(const um_call **given) {
    const um_call *call = *given = *given ? *given : &default_call;
    UM_TRY(um_check_struct("call", call, sizeof *call));
    if (call->flags & ~(uint32_t)UM_CALL_8BIT_ACTIVATIONS)
        return um_fail(UM_INVALID, "call.flags=%#x has unknown bits", call->flags);
    if (call->threads < 0)
        return um_fail(UM_INVALID, "call.threads=%" PRId64 " is negative", call->threads);
    return UM_OK;
}

static um_status check_operand(const um_operand *operand, const um_operand *first) {
    const um_tensor *tensor = operand->tensor;
    um_device device = first->tensor->device;
    if (tensor->device.backend != device.backend || tensor->device.index != device.index)
        return um_fail(UM_INVALID, "%s is on %s but %s is on %s; they must be on one device",
                       operand->name, um_device_label(tensor->device).text, first->name,
                       um_device_label(device).text);
    if (!um_tensor_elements(tensor))
        return UM_OK;
    if (!is_aligned(tensor, um_dtype_bytes(tensor->dtype)))
        return um_fail(UM_INVALID, "%s is not aligned to its %" PRId64 "-byte elements",
                       operand->name, um_dtype_bytes(tensor->dtype));
    if (operand->access & UM_WRITE && !um_tensor_is_writable(tensor))
        return um_fail(UM_INVALID, "%s has strides %s, so its elements overlap; it is an output",
                       operand->name, um_shape_describe(tensor->ndim, tensor->strides).text);
    return UM_OK;
}

um_status um_operation_check_doubles(const um_operation *operation) {
    for (int i = 0; i < operation->operand_count; i++) {
        const um_tensor *tensor = operation->operands[i].tensor;
        const um_context *context;
        if (tensor->device.backend != UM_OPENCL ||
            (tensor->dtype != UM_F64 && tensor->dtype != UM_C128))
            continue;
        UM_TRY(um_context_get(tensor->device, &context));
        if (context->lacks_doubles)
            return um_fail(UM_UNSUPPORTED, "%s is %s, and %s (%s) has no double precision",
                           operation->operands[i].name, um_dtype_name(tensor->dtype),
                           um_device_label(tensor->device).text, context->info.name);
    }
    return UM_OK;
}

static const um_kernel *table_for(const um_kernel_tables *tables, const um_context *context) {
    return um_context_is_cpu(context) ? tables->cpu : tables->gpu;
}

static bool available(const um_kernel *kernel, const um_context *context) {
    return !(kernel->needs & ~context->features);
}

static bool fits(const um_kernel *kernel, um_job *job) {
    job->variant = kernel->variant;
    return !kernel->fits || kernel->fits(job);
}

static um_status choose_forced(const um_kernel *row, um_job *job, const um_kernel **chosen) {
    const char *name = job->call->kernel;
    while (row->name && strcmp(row->name, name) != 0)
        row++;
    if (!row->name)
        return um_fail(UM_INVALID, "this operation has no kernel \"%s\" on %s", name,
                       um_device_label(job->context->device).text);
    if (!available(row, job->context))
        return um_fail(UM_UNSUPPORTED, "kernel \"%s\" needs a feature that %s lacks (it has: %s)",
                       name, um_device_label(job->context->device).text,
                       job->context->info.features);
    if (!fits(row, job))
        return um_fail(
            UM_UNSUPPORTED,
            "kernel \"%s\" does not take this shape, dtype or direction, or needs a flag", name);
    *chosen = row;
    return UM_OK;
}

static um_status choose(const um_kernel *row, um_job *job, const um_kernel **chosen) {
    if (job->call->kernel)
        return choose_forced(row, job, chosen);
    for (; row->name; row++)
        if (available(row, job->context) && fits(row, job) && (!row->suits || row->suits(job))) {
            *chosen = row;
            return UM_OK;
        }
    return um_fail(UM_UNSUPPORTED, "no kernel on %s takes this shape and dtype",
                   um_device_label(job->context->device).text);
}

static bool needs_staging(const um_operand *operand, const um_context *context) {
    const um_tensor *tensor = operand->tensor;
    bool wide = !um_context_is_cpu(context) && !(operand->access & UM_NARROW);
    return !um_tensor_is_dense(tensor) || (wide && !is_aligned(tensor, WIDE_BYTES));
}

static um_status lay_out(um_operation *operation, const um_call *call, layout *out) {
    um_job *job = operation->job;
    job->call = call;
    UM_TRY(um_call_resolve(&job->call));
    for (int i = 0; i < operation->operand_count; i++)
        UM_TRY(check_operand(&operation->operands[i], &operation->operands[0]));
    UM_TRY(um_context_get(operation->operands[0].tensor->device, &job->context));
    UM_TRY(choose(table_for(operation->tables, job->context), job, &out->kernel));

    out->kernel_at = out->bytes = 0;
    out->has_output = operation->always_runs;
    for (int i = 0; i < operation->operand_count; i++) {
        const um_operand *operand = &operation->operands[i];
        int64_t bytes =
            um_tensor_elements(operand->tensor) * um_dtype_bytes(operand->tensor->dtype);
        out->has_output |= bytes && operand->access & UM_WRITE;
        out->staged_at[i] = NOT_STAGED;
        if (bytes && needs_staging(operand, job->context)) {
            out->staged_at[i] = out->kernel_at;
            out->kernel_at += um_round_up(bytes, LINE_BYTES);
        }
    }
    if (!out->has_output)
        return UM_OK;
    out->bytes = out->kernel_at + (out->kernel->workspace ? out->kernel->workspace(job) : 0);
    if (out->bytes && um_context_is_cpu(job->context))
        out->bytes += LINE_BYTES - WIDE_BYTES; /* room to start on a cache line */
    return UM_OK;
}

um_status um_operation_plan(um_operation *operation, const um_call *call, um_plan *plan) {
    layout planned;
    UM_TRY(um_check_struct("plan", plan, sizeof *plan));
    UM_TRY(lay_out(operation, call, &planned));
    plan->kernel = planned.kernel->name;
    plan->workspace_bytes = planned.bytes;
    return UM_OK;
}

/* Bytes [first, end) of an allocation, or where bases are addresses, of all memory. */
typedef struct {
    const void *allocation;
    uint64_t first, end;
} extent;

static um_status find_extent(const um_job *job, const um_buffer_use *use, extent *found) {
    const um_context *context = job->context;
    um_buffer place = {NULL, (int64_t)((uintptr_t)use->base + (uint64_t)use->first_byte)};
    if (context->ops->locate && use->bytes)
        UM_TRY(context->ops->locate(context, use, job->call->stream, &place));
    uint64_t first = (uint64_t)place.offset_bytes;
    *found = (extent){place.base, first, first + (uint64_t)use->bytes};
    return UM_OK;
}

/* Empty for a tensor that is not dense, since views with gaps may interleave without touching, and
 * are copied through the workspace in any case. */
static um_status find_operand_extent(const um_job *job, const um_operand *operand, extent *found) {
    const um_tensor *tensor = operand->tensor;
    const int64_t element = um_dtype_bytes(tensor->dtype), count = um_tensor_elements(tensor);
    if (!tensor->base && count)
        return um_fail(UM_INVALID, "the base of %s is a null pointer", operand->name);
    um_buffer_use use = {operand->name,
                         tensor->base,
                         tensor->offset_bytes,
                         count * element,
                         operand->access & UM_READ,
                         operand->access & UM_WRITE};
    if (!count || um_tensor_is_dense(tensor))
        return find_extent(job, &use, found);
    int64_t before = 0;
    use.bytes = element;
    for (int d = 0; d < tensor->ndim; d++) {
        int64_t reach = (tensor->shape[d] - 1) * tensor->strides[d] * element;
        before += um_max(-reach, 0);
        use.bytes += um_max(reach, -reach);
    }
    use.first_byte = (int64_t)((uint64_t)use.first_byte - (uint64_t)before);
    UM_TRY(find_extent(job, &use, found));
    found->end = found->first;
    return UM_OK;
}

static bool overlap(extent a, extent b) {
    return a.allocation == b.allocation && a.first < a.end && b.first < b.end && a.first < b.end &&
           b.first < a.end;
}

static um_status check_workspace(const um_job *job, int64_t needed) {
    const um_call *call = job->call;
    if (call->workspace_bytes < needed)
        return um_fail(UM_INVALID, "the workspace has %" PRId64 " bytes; this call needs %" PRId64,
                       call->workspace_bytes, needed);
    if (!call->workspace)
        return um_fail(UM_INVALID, "workspace is a null pointer; this call needs %" PRId64 " bytes",
                       needed);
    if (um_misalignment(job->context->device,
                        (um_buffer){call->workspace, call->workspace_offset_bytes}, WIDE_BYTES))
        return um_fail(UM_INVALID, "the workspace is not aligned to %d bytes", WIDE_BYTES);
    return UM_OK;
}

static um_status check_memory(const um_operation *operation, int64_t workspace_bytes) {
    const um_job *job = operation->job;
    const um_operand *operands = operation->operands;
    if (workspace_bytes)
        UM_TRY(check_workspace(job, workspace_bytes));
    const um_buffer_use scratch = {"the workspace",
                                   job->call->workspace,
                                   job->call->workspace_offset_bytes,
                                   workspace_bytes,
                                   true,
                                   true};
    extent workspace, extents[UM_MAX_OPERANDS];
    UM_TRY(find_extent(job, &scratch, &workspace));
    for (int i = 0; i < operation->operand_count; i++) {
        UM_TRY(find_operand_extent(job, &operands[i], &extents[i]));
        if (overlap(extents[i], workspace))
            return um_fail(UM_INVALID, "the workspace overlaps %s", operands[i].name);
        for (int j = 0; j < i; j++)
            if ((operands[i].access | operands[j].access) & UM_WRITE &&
                overlap(extents[i], extents[j]))
                return um_fail(UM_INVALID, "%s overlaps %s, and one of them is an output",
                               operands[i].name, operands[j].name);
    }
    return UM_OK;
}

static um_buffer workspace_start(const um_job *job) {
    um_buffer start = {job->call->workspace, job->call->workspace_offset_bytes};
    if (um_context_is_cpu(job->context))
        start.offset_bytes +=
            (LINE_BYTES - um_misalignment(job->context->device, start, LINE_BYTES)) % LINE_BYTES;
    return start;
}

um_status um_operation_run(um_operation *operation, const um_call *call) {
    layout planned;
    UM_TRY(lay_out(operation, call, &planned));
    UM_TRY(check_memory(operation, planned.bytes));
    if (!planned.has_output)
        return UM_OK;

    um_job *job = operation->job;
    um_buffer start = workspace_start(job);
    job->workspace = um_buffer_at(start, planned.kernel_at);
    for (int i = 0; i < operation->operand_count; i++) {
        const um_operand *operand = &operation->operands[i];
        *operand->buffer = (um_buffer){operand->tensor->base, operand->tensor->offset_bytes};
        if (planned.staged_at[i] == NOT_STAGED)
            continue;
        *operand->buffer = um_buffer_at(start, planned.staged_at[i]);
        if (operand->access & UM_READ)
            UM_TRY(um_copy_view(job, operand->tensor, *operand->buffer, UM_GATHER));
    }
    UM_TRY(planned.kernel->run(job));
    for (int i = 0; i < operation->operand_count; i++) {
        const um_operand *operand = &operation->operands[i];
        if (planned.staged_at[i] != NOT_STAGED && operand->access & UM_WRITE)
            UM_TRY(um_copy_view(job, operand->tensor, *operand->buffer, UM_SCATTER));
    }
    return UM_OK;
}

const char *um_kernel_name(const um_kernel_tables *tables, um_device device, int32_t index) {
    const um_context *context;
    if (index < 0 || um_context_get(device, &context) != UM_OK)
        return NULL;
    for (const um_kernel *row = table_for(tables, context); row->name; row++)
        if (available(row, context) && index-- == 0)
            return row->name;
    return NULL;
}
