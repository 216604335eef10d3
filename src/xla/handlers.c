/* From XLA's call frame to a request, with its device, stream and workspace. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "unmoat/device.h"
#include "xla/ffi.h"
#include "xla/request.h"

/* XLA refuses to be asked for a greater alignment. */
enum { FFI_I64 = 5, WORKSPACE_ALIGNMENT = 16 };

static void *error_of(const um_ffi_frame *frame, um_status status) {
    if (status == UM_OK)
        return NULL;
    char message[UM_MESSAGE_BYTES + 16];
    snprintf(message, sizeof message, "unmoat: %s", um_last_error());
    um_ffi_error_args args = {sizeof args, NULL, message, UM_FFI_INTERNAL};
    if (status == UM_INVALID)
        args.errc = UM_FFI_INVALID_ARGUMENT;
    else if (status == UM_UNSUPPORTED)
        args.errc = UM_FFI_UNIMPLEMENTED;
    else if (status == UM_UNAVAILABLE)
        args.errc = UM_FFI_UNAVAILABLE;
    else if (status == UM_OUT_OF_MEMORY)
        args.errc = UM_FFI_RESOURCE_EXHAUSTED;
    return frame->api->create_error(&args);
}

/* XLA refuses a version that is newer than its own, or a year older. */
static void introduce(const um_ffi_frame *frame, bool capturable) {
    um_ffi_metadata *metadata = ((um_ffi_metadata_extension *)frame->extension_start)->metadata;
    const int32_t minor =
        (int32_t)um_min(frame->api->api_version.minor_version, UM_FFI_NEWEST_MINOR);
    metadata->api_version = (um_ffi_version){sizeof(um_ffi_version), NULL, 0, minor};
    metadata->traits = capturable ? UM_FFI_CAPTURABLE : 0;
}

static um_status read_buffer(const um_ffi_buffer *buffer, um_device device, um_tensor *tensor) {
#define ROW(name, number, ours) [number] = (ours),
    static const int8_t dtypes[] = {UM_FFI_DTYPES(ROW)};
    if (buffer->dtype < 0 || buffer->dtype >= UM_COUNT(dtypes) || !dtypes[buffer->dtype])
        return um_fail(UM_INVALID, "an array has XLA's dtype %d, which no operation takes",
                       buffer->dtype);
    *tensor = um_tensor_dense(buffer->data, device, dtypes[buffer->dtype], (int32_t)buffer->rank,
                              buffer->dims);
    return UM_OK;
}

static um_status read_frame(const um_ffi_frame *frame, um_device device, bool given_workspace,
                            um_xla_request *request) {
    static const char name[] = "settings";
    const um_ffi_attributes *attributes = &frame->attrs;
    const um_ffi_array *settings = attributes->size == 1 ? attributes->attrs[0] : NULL;
    if (!settings || attributes->types[0] != UM_FFI_ARRAY || settings->dtype != FFI_I64 ||
        attributes->names[0]->len != strlen(name) ||
        memcmp(attributes->names[0]->ptr, name, strlen(name)) != 0)
        return um_fail(UM_INVALID, "a call's one attribute must be \"%s\", an array of i64", name);
    const int64_t arguments = frame->args.size, results = frame->rets.size - given_workspace;
    if (results < 1 || arguments + results > UM_XLA_MAX_TENSORS)
        return um_fail(UM_INVALID, "no target has %" PRId64 " arguments and %" PRId64 " results",
                       arguments, results);
    um_tensor given[UM_XLA_MAX_TENSORS], workspace;
    for (int64_t i = 0; i < arguments + results; i++)
        UM_TRY(
            read_buffer(i < arguments ? frame->args.buffers[i] : frame->rets.buffers[i - arguments],
                        device, &given[i]));
    UM_TRY(um_xla_request_read(settings->data, (int64_t)settings->size, given, arguments + results,
                               request));
    if (given_workspace) {
        UM_TRY(read_buffer(frame->rets.buffers[results], device, &workspace));
        request->call.workspace = workspace.base;
        request->call.workspace_bytes = workspace.ndim == 1 ? workspace.shape[0] : 0;
    }
    return UM_OK;
}

static um_status run_on_host(um_xla_request *request) {
    const um_device cpu = {UM_CPU, 0};
    UM_TRY(um_memory_allocate(cpu, request->call.workspace_bytes, &request->call.workspace));
    const um_status status = um_xla_perform(request, NULL);
    um_memory_free(cpu, request->call.workspace);
    return status;
}

/* XLA's allocator reuses memory in the order of its stream, so it may go back once queued. */
static void *run_in_borrowed_memory(const um_ffi_frame *frame, um_xla_request *request) {
    const size_t bytes = (size_t)request->call.workspace_bytes;
    um_ffi_allocate_args taken = {sizeof taken, NULL, frame->ctx, bytes, WORKSPACE_ALIGNMENT, NULL};
    void *error = frame->api->allocate(&taken);
    if (error)
        return error;
    request->call.workspace = taken.data;
    const um_status status = um_xla_perform(request, NULL);
    um_ffi_free_args returned = {sizeof returned, NULL, frame->ctx, bytes, taken.data};
    error = frame->api->free(&returned);
    return error ? error : error_of(frame, status);
}

static void *handle(const um_ffi_frame *frame, int32_t backend, bool given_workspace) {
    if (frame->extension_start && frame->extension_start->type == UM_FFI_METADATA) {
        introduce(frame, given_workspace);
        return NULL;
    }
    if (frame->stage != UM_FFI_EXECUTE)
        return NULL;
    um_ffi_ordinal_args ordinal = {sizeof ordinal, NULL, frame->ctx, 0};
    um_ffi_stream_args stream = {sizeof stream, NULL, frame->ctx, NULL};
    if (backend != UM_CPU) {
        void *error = frame->api->get_ordinal(&ordinal);
        error = error ? error : frame->api->get_stream(&stream);
        if (error)
            return error;
    }
    um_xla_request request;
    um_status status =
        read_frame(frame, (um_device){backend, ordinal.device_ordinal}, given_workspace, &request);
    request.call.stream = stream.stream;
    um_plan plan = {.size = sizeof plan};
    if (status == UM_OK && !given_workspace)
        status = um_xla_perform(&request, &plan);
    if (status != UM_OK || !plan.workspace_bytes)
        return error_of(frame, status != UM_OK ? status : um_xla_perform(&request, NULL));
    request.call.workspace_bytes = plan.workspace_bytes;
    return backend == UM_CPU ? error_of(frame, run_on_host(&request))
                             : run_in_borrowed_memory(frame, &request);
}

static void *on_cpu(void *frame) { return handle(frame, UM_CPU, false); }
static void *on_cuda(void *frame) { return handle(frame, UM_CUDA, false); }
static void *on_hip(void *frame) { return handle(frame, UM_HIP, false); }
static void *on_cpu_given(void *frame) { return handle(frame, UM_CPU, true); }
static void *on_cuda_given(void *frame) { return handle(frame, UM_CUDA, true); }
static void *on_hip_given(void *frame) { return handle(frame, UM_HIP, true); }

um_xla_handler um_xla_handler_for(int32_t backend, uint32_t flags) {
    static const um_xla_handler handlers[][2] = {
        [UM_CPU] = {on_cpu, on_cpu_given},
        [UM_CUDA] = {on_cuda, on_cuda_given},
        [UM_HIP] = {on_hip, on_hip_given},
    };
    const bool known =
        backend >= 0 && backend < UM_COUNT(handlers) && flags <= UM_XLA_GIVEN_WORKSPACE;
    return known ? handlers[backend][flags] : NULL;
}
