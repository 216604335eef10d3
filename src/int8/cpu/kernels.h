/* What an ISA gives the loops of codec.c and product.c. */
#ifndef UM_INT8_CPU_KERNELS_H
#define UM_INT8_CPU_KERNELS_H

#include "int8/reference.h"

enum { UM_INT8_BLOCK_TOKENS = 48, UM_INT8_BLOCK_COLUMNS = 64 };

typedef struct {
    /* Does the job's step for a row. If outliers are listed, it sets their columns' places to 1. */
    void (*convert_row)(const um_int8_codec_job *job, int64_t row);
    /* The product arranges `tile_tokens` rows of a at a time, in this many bytes. */
    int32_t tile_tokens;
    int64_t (*tile_bytes)(int64_t k);
    void (*arrange_tile)(const um_int8_linear_job *job, int64_t tile);
    /* Computes the block of the result that begins at `token` and `column`. */
    void (*multiply_block)(const um_int8_linear_job *job, int64_t outliers, int64_t token,
                           int64_t column);
} um_int8_isa;

extern const um_int8_isa um_int8_avx512_vnni, um_int8_avx2, um_int8_neon, um_int8_portable;

/* Their job's variant is a um_int8_isa. */
um_status um_int8_codec_cpu(const um_job *base);
int64_t um_int8_product_workspace(const um_job *base);
um_status um_int8_product_cpu(const um_job *base);

#endif
