/* VNNI takes one side as unsigned, so the weights have their sign bit flipped. */
#include "core/simd/avx512.h"

typedef int8_t word;
enum { STEP = 64, TILE_COLUMNS = 4, WEIGHT_OFFSET = 128 };

UM_INLINE um_uvec load_weights(const int8_t *codes) {
    return (um_uvec)um_vec_load(codes) ^ 0x80808080;
}

UM_INLINE um_uvec add_products(um_uvec sums, um_uvec weights, const word *words) {
    return (um_uvec)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights,
                                        (__m512i)um_vec_load(words));
}

#include "int8/cpu/product_body.h"

const um_int8_isa um_int8_avx512_vnni = {convert_row, TILE_TOKENS, tile_bytes, arrange_tile,
                                         multiply_block};
