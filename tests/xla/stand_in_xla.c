#include "stand_in_xla.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BUFFERS = 32, FFI_I64 = 5 };

/* Making an error is not told which execution it is for. */
static _Thread_local xla_execution *current;

static void *create_error(um_ffi_error_args *args) {
    current->code = args->errc;
    snprintf(current->message, sizeof current->message, "%s", args->message);
    return current;
}

static void *fail(const char *why) {
    return create_error(&(um_ffi_error_args){.message = why, .errc = UM_FFI_RESOURCE_EXHAUSTED});
}

static void *get_stream(um_ffi_stream_args *args) {
    const xla_execution *execution = args->ctx;
    args->stream = execution->stream;
    return execution->device.backend == UM_CPU ? fail("the CPU has no stream") : NULL;
}

static void *get_ordinal(um_ffi_ordinal_args *args) {
    args->device_ordinal = ((const xla_execution *)args->ctx)->device.index;
    return NULL;
}

static void *allocate(um_ffi_allocate_args *args) {
    xla_execution *execution = args->ctx;
    if (args->alignment > 16)
        return fail("Unsupported alignment");
    if (execution->refuses_memory ||
        um_memory_allocate(execution->device, (int64_t)args->size, &args->data) != UM_OK)
        return fail("XLA has no memory left");
    execution->allocations++;
    execution->held++;
    return NULL;
}

static void *release(um_ffi_free_args *args) {
    xla_execution *execution = args->ctx;
    execution->held--;
    um_memory_free(execution->device, args->data);
    return NULL;
}

static um_ffi_api api_of(int32_t minor) {
    return (um_ffi_api){.struct_size = sizeof(um_ffi_api),
                        .api_version.minor_version = minor,
                        .create_error = create_error,
                        .get_stream = get_stream,
                        .allocate = allocate,
                        .free = release,
                        .get_ordinal = get_ordinal};
}

um_ffi_metadata xla_greet(um_xla_handler handler, int32_t minor) {
    const um_ffi_api api = api_of(minor);
    um_ffi_metadata metadata = {.struct_size = sizeof metadata};
    um_ffi_metadata_extension extension = {{sizeof extension, UM_FFI_METADATA, NULL}, &metadata};
    handler(&(um_ffi_frame){sizeof(um_ffi_frame), &extension.extension_base, .api = &api});
    return metadata;
}

static int32_t xla_dtype(int32_t dtype) {
#define ROW(name, number, ours) {number, ours},
    static const int32_t rows[][2] = {UM_FFI_DTYPES(ROW)};
    for (int i = 1; i < UM_COUNT(rows); i++) /* the first is PRED */
        if (rows[i][1] == dtype)
            return rows[i][0];
    return 32; /* F4E2M1FN */
}

int32_t xla_call(xla_execution *execution, um_xla_handler handler, const int64_t *settings,
                 int setting_count, const um_tensor *tensors, int arguments, int results) {
    um_ffi_buffer buffers[MOST_BUFFERS], *listed[MOST_BUFFERS];
    int32_t kinds[MOST_BUFFERS], attribute_kind = UM_FFI_ARRAY;
    for (int i = 0; i < arguments + results; i++) {
        buffers[i] = (um_ffi_buffer){sizeof *buffers,
                                     NULL,
                                     xla_dtype(tensors[i].dtype),
                                     tensors[i].base,
                                     tensors[i].ndim,
                                     (int64_t *)tensors[i].shape};
        listed[i] = &buffers[i];
        kinds[i] = 1;
    }
    const um_ffi_api api = api_of(3);
    um_ffi_name name = {"settings and more", strlen("settings")}, *names = &name;
    um_ffi_array array = {FFI_I64, (size_t)setting_count, (void *)settings};
    void *values = &array;
    um_ffi_frame frame = {
        sizeof frame,
        NULL,
        &api,
        execution,
        UM_FFI_EXECUTE,
        {sizeof frame.args, NULL, arguments, kinds, listed},
        {sizeof frame.rets, NULL, results, kinds, listed + arguments},
        {sizeof frame.attrs, NULL, settings != NULL, &attribute_kind, &names, &values}};
    current = execution;
    execution->code = 0;
    return handler(&frame) ? execution->code : 0;
}
