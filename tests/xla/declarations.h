/* Compiles only if src/xla/ffi.h agrees with jaxlib's header. test_jax_export.py compiles it. */
#include "xla/ffi.h"
#include "xla/ffi/api/c_api.h"

#define SAME(ours, field, theirs, their_field)                                                     \
    _Static_assert(offsetof(ours, field) == offsetof(theirs, their_field) &&                       \
                       sizeof(__typeof__(((ours *)0)->field)) ==                                   \
                           sizeof(__typeof__(((theirs *)0)->their_field)),                         \
                   #ours "." #field)
#define ALIKE(ours, theirs, field) SAME(ours, field, theirs, field)
#define EQUAL(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #theirs)
#define DTYPE(name, number, ours) EQUAL(number, XLA_FFI_DataType_##name);

UM_FFI_DTYPES(DTYPE)
EQUAL(0, XLA_FFI_API_MAJOR);
EQUAL(UM_FFI_EXECUTE, XLA_FFI_ExecutionStage_EXECUTE);
EQUAL(UM_FFI_CAPTURABLE, XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE);
EQUAL(UM_FFI_METADATA, XLA_FFI_Extension_Metadata);
EQUAL(UM_FFI_ARRAY, XLA_FFI_AttrType_ARRAY);
EQUAL(UM_FFI_INVALID_ARGUMENT, XLA_FFI_Error_Code_INVALID_ARGUMENT);
EQUAL(UM_FFI_RESOURCE_EXHAUSTED, XLA_FFI_Error_Code_RESOURCE_EXHAUSTED);
EQUAL(UM_FFI_UNIMPLEMENTED, XLA_FFI_Error_Code_UNIMPLEMENTED);
EQUAL(UM_FFI_INTERNAL, XLA_FFI_Error_Code_INTERNAL);
EQUAL(UM_FFI_UNAVAILABLE, XLA_FFI_Error_Code_UNAVAILABLE);

ALIKE(um_ffi_version, XLA_FFI_Api_Version, minor_version);
ALIKE(um_ffi_metadata, XLA_FFI_Metadata, api_version);
ALIKE(um_ffi_metadata, XLA_FFI_Metadata, traits);
ALIKE(um_ffi_metadata_extension, XLA_FFI_Metadata_Extension, extension_base.type);
ALIKE(um_ffi_metadata_extension, XLA_FFI_Metadata_Extension, metadata);
ALIKE(um_ffi_buffer, XLA_FFI_Buffer, dtype);
ALIKE(um_ffi_buffer, XLA_FFI_Buffer, data);
ALIKE(um_ffi_buffer, XLA_FFI_Buffer, rank);
ALIKE(um_ffi_buffer, XLA_FFI_Buffer, dims);
ALIKE(um_ffi_array, XLA_FFI_Array, size);
ALIKE(um_ffi_array, XLA_FFI_Array, data);
ALIKE(um_ffi_name, XLA_FFI_ByteSpan, len);
ALIKE(um_ffi_error_args, XLA_FFI_Error_Create_Args, errc);
ALIKE(um_ffi_stream_args, XLA_FFI_Stream_Get_Args, stream);
ALIKE(um_ffi_ordinal_args, XLA_FFI_DeviceOrdinal_Get_Args, device_ordinal);
ALIKE(um_ffi_allocate_args, XLA_FFI_DeviceMemory_Allocate_Args, alignment);
ALIKE(um_ffi_allocate_args, XLA_FFI_DeviceMemory_Allocate_Args, data);
ALIKE(um_ffi_free_args, XLA_FFI_DeviceMemory_Free_Args, data);
ALIKE(um_ffi_api, XLA_FFI_Api, api_version);
SAME(um_ffi_api, create_error, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME(um_ffi_api, get_stream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME(um_ffi_api, allocate, XLA_FFI_Api, XLA_FFI_DeviceMemory_Allocate);
SAME(um_ffi_api, free, XLA_FFI_Api, XLA_FFI_DeviceMemory_Free);
SAME(um_ffi_api, get_ordinal, XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, api);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, ctx);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, stage);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, args.size);
SAME(um_ffi_frame, args.buffers, XLA_FFI_CallFrame, args.args);
SAME(um_ffi_frame, rets.buffers, XLA_FFI_CallFrame, rets.rets);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, attrs.types);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, attrs.names);
ALIKE(um_ffi_frame, XLA_FFI_CallFrame, attrs.attrs);
