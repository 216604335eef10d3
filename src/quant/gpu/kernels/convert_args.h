/* Shared by convert.c and the host code that launches it. */
#ifndef UM_QUANT_CONVERT_ARGS_H
#define UM_QUANT_CONVERT_ARGS_H

#include "quant/formats.h"

#define UM_CONVERT_THREADS 256
#define UM_CAST_WORDS 4 /* of 8 values, for each thread */
#define UM_CAST_CHUNK (UM_CONVERT_THREADS * UM_CAST_WORDS * 8)

typedef struct {
    int64_t count;
    int32_t source_dtype, out_dtype;
} um_cast_args;

typedef struct {
    um_scale_grid grid;
    int64_t words; /* of 4 swizzled bytes */
    int32_t undoes, unused;
} um_swizzle_args;

#endif
