/* Codes are widened to 16 bits, since the instruction for bytes saturates. */
#include "core/simd/avx2.h"

typedef int16_t word;
enum { STEP = 16, TILE_COLUMNS = 2, WEIGHT_OFFSET = 0 };

UM_INLINE um_uvec load_weights(const int8_t *codes) {
    return (um_uvec)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)codes));
}

UM_INLINE um_uvec add_products(um_uvec sums, um_uvec weights, const word *words) {
    sums += (um_uvec)_mm256_madd_epi16((__m256i)weights, _mm256_loadu_si256((const void *)words));
    __asm__("" : "+x"(sums)); /* or GCC holds products back until the sums spill */
    return sums;
}

#include "int8/cpu/product_body.h"

const um_int8_isa um_int8_avx2 = {convert_row, TILE_TOKENS, tile_bytes, arrange_tile,
                                  multiply_block};
