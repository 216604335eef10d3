/* Shared by the kernels here and the host code that launches them. */
#ifndef UM_QUANT_PACKED_ARGS_H
#define UM_QUANT_PACKED_ARGS_H

#include "quant/exact_mean.h"
#include "quant/formats.h"

#define UM_CODEC_THREADS 256
/* Values that a block encodes at a time: the largest block of a format. */
#define UM_QUANTIZE_CHUNK 4096
/* Bytes that a block decodes into: 16 a thread, 4 times. */
#define UM_DEQUANTIZE_CHUNK_BYTES (UM_CODEC_THREADS * 64)
#define UM_DEQUANTIZE_CHUNK_BLOCKS                                                                 \
    (UM_DEQUANTIZE_CHUNK_BYTES / 32) /* at most: NVFP4 to 16 bits                                  \
                                      */
#define UM_QUANTIZE_CELLS 32
#define UM_QUANTIZE_CELL_COPIES 16 /* one to a pair of banks */
/* Scales that a block sums or nests at a time. */
#define UM_NEST_CHUNK 2048
#define UM_NEST_MAX_SUMS 128 /* few, since every nesting block reads them all */

typedef struct {
    int64_t count, blocks;
    int32_t format, block_shift;
    um_scale_grid grid;
} um_packed_args;

typedef struct {
    um_packed_args packed;
    int32_t dtype;
    int32_t partial_sums; /* how many blocks sum the scales; 0 if their mean is given */
    int32_t scales_round_down, unused;
} um_codec_args;

typedef struct __attribute__((aligned(8))) {
    float cut;
    uint32_t cuts_below;
} um_quantize_cell;

typedef struct {
    um_quantize_cell cells[UM_QUANTIZE_CELLS][UM_QUANTIZE_CELL_COPIES];
    float scratch[UM_CODEC_THREADS];
} um_quantize_shared;

/* A value is multiplied by each in turn. */
typedef struct __attribute__((aligned(8))) {
    float first, second;
} um_scale_factors;

typedef struct {
    float table[16];
    um_scale_factors scales[UM_DEQUANTIZE_CHUNK_BLOCKS];
} um_dequantize_mx_shared;

typedef struct {
    uint64_t limbs[UM_SUM_LIMBS][UM_CODEC_THREADS];
    uint64_t merged[UM_SUM_LIMBS][16 + 1];
} um_sum_shared;

typedef struct {
    uint64_t merged[UM_SUM_LIMBS][16 + 1];
    float offset;
    float cuts[256 + 8];
    float scratch[UM_CODEC_THREADS];
} um_nest_shared;

#endif
