/* What we use of XLA's c_api.h, which has not changed from version 0.1 of the interface to
 * UM_FFI_NEWEST_MINOR. tests/xla/declarations.c holds these to the real header. */
#ifndef UM_XLA_FFI_H
#define UM_XLA_FFI_H

#include "core/base.h"

enum {
    UM_FFI_NEWEST_MINOR = 6,
    UM_FFI_METADATA = 1,
    UM_FFI_EXECUTE = 3,
    UM_FFI_CAPTURABLE = 1,
    UM_FFI_ARRAY = 1,
    UM_FFI_INVALID_ARGUMENT = 3,
    UM_FFI_RESOURCE_EXHAUSTED = 8,
    UM_FFI_UNIMPLEMENTED = 12,
    UM_FFI_INTERNAL = 13,
    UM_FFI_UNAVAILABLE = 14
};

/* X(XLA's name, its number, ours). To the library, the 8-bit floats are bytes. */
#define UM_FFI_DTYPES(X)                                                                           \
    X(PRED, 1, UM_U8)                                                                              \
    X(S8, 2, UM_I8)                                                                                \
    X(S16, 3, UM_I16)                                                                              \
    X(S32, 4, UM_I32)                                                                              \
    X(S64, 5, UM_I64)                                                                              \
    X(U8, 6, UM_U8)                                                                                \
    X(U16, 7, UM_U16)                                                                              \
    X(U32, 8, UM_U32)                                                                              \
    X(U64, 9, UM_U64)                                                                              \
    X(F16, 10, UM_F16)                                                                             \
    X(F32, 11, UM_F32)                                                                             \
    X(F64, 12, UM_F64)                                                                             \
    X(C64, 15, UM_C64)                                                                             \
    X(BF16, 16, UM_BF16)                                                                           \
    X(C128, 18, UM_C128)                                                                           \
    X(F8E5M2, 19, UM_U8)                                                                           \
    X(F8E4M3FN, 20, UM_U8)                                                                         \
    X(F8E8M0FNU, 33, UM_U8)

typedef struct um_ffi_extension {
    size_t struct_size;
    int32_t type;
    struct um_ffi_extension *next;
} um_ffi_extension;

#define UM_FFI_HEAD                                                                                \
    size_t struct_size;                                                                            \
    um_ffi_extension *extension_start

typedef struct {
    UM_FFI_HEAD;
    int32_t major_version, minor_version;
} um_ffi_version;

typedef struct {
    size_t struct_size;
    um_ffi_version api_version;
    uint32_t traits;
} um_ffi_metadata;

typedef struct {
    um_ffi_extension extension_base;
    um_ffi_metadata *metadata;
} um_ffi_metadata_extension;

typedef struct {
    UM_FFI_HEAD;
    int32_t dtype;
    void *data;
    int64_t rank;
    int64_t *dims;
} um_ffi_buffer;

typedef struct {
    UM_FFI_HEAD;
    int64_t size;
    int32_t *types;
    um_ffi_buffer **buffers;
} um_ffi_buffers;

typedef struct {
    int32_t dtype;
    size_t size;
    void *data;
} um_ffi_array;

typedef struct {
    const char *ptr;
    size_t len;
} um_ffi_name;

typedef struct {
    UM_FFI_HEAD;
    int64_t size;
    int32_t *types;
    um_ffi_name **names;
    void **attrs;
} um_ffi_attributes;

typedef struct {
    UM_FFI_HEAD;
    const char *message;
    int32_t errc;
} um_ffi_error_args;

typedef struct {
    UM_FFI_HEAD;
    void *ctx, *stream;
} um_ffi_stream_args;

typedef struct {
    UM_FFI_HEAD;
    void *ctx;
    int32_t device_ordinal;
} um_ffi_ordinal_args;

typedef struct {
    UM_FFI_HEAD;
    void *ctx;
    size_t size, alignment;
    void *data;
} um_ffi_allocate_args;

typedef struct {
    UM_FFI_HEAD;
    void *ctx;
    size_t size;
    void *data;
} um_ffi_free_args;

/* Each function returns an error or NULL. */
typedef struct {
    UM_FFI_HEAD;
    um_ffi_version api_version;
    const void *internal_api;
    void *(*create_error)(um_ffi_error_args *args);
    void *unused_errors_and_handlers[3];
    void *(*get_stream)(um_ffi_stream_args *args);
    void *unused_types_and_state[4];
    void *(*allocate)(um_ffi_allocate_args *args);
    void *(*free)(um_ffi_free_args *args);
    void *unused_threads_and_futures[6];
    void *(*get_ordinal)(um_ffi_ordinal_args *args);
} um_ffi_api;

typedef struct {
    UM_FFI_HEAD;
    const um_ffi_api *api;
    void *ctx;
    int32_t stage;
    um_ffi_buffers args, rets;
    um_ffi_attributes attrs;
} um_ffi_frame;

#endif
