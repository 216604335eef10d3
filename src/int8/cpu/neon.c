#include "core/simd/neon.h"

typedef int8_t word;
enum { STEP = 16, TILE_COLUMNS = 4, WEIGHT_OFFSET = 0 };

UM_INLINE um_uvec load_weights(const int8_t *codes) { return (um_uvec)vld1q_s8(codes); }

UM_INLINE um_uvec add_products(um_uvec sums, um_uvec weights, const word *words) {
    const int8x16_t a = vld1q_s8(words), b = (int8x16_t)weights;
    const int32x4_t low = vpadalq_s16((int32x4_t)sums, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
    return (um_uvec)vpadalq_s16(low, vmull_high_s8(a, b));
}

#include "int8/cpu/product_body.h"

const um_int8_isa um_int8_neon = {convert_row, TILE_TOKENS, tile_bytes, arrange_tile,
                                  multiply_block};
