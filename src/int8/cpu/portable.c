/* A product of two codes fits 16 bits, so a vector holds two to each sum. */
#include "core/simd/portable.h"

typedef int16_t word;
enum { STEP = 8, TILE_COLUMNS = 2, WEIGHT_OFFSET = 0 };

typedef int8_t step_codes __attribute__((vector_size(STEP)));
typedef word step_words __attribute__((vector_size(STEP * sizeof(word))));

UM_INLINE um_uvec load_weights(const int8_t *codes) {
    step_codes loaded;
    memcpy(&loaded, codes, sizeof loaded);
    return (um_uvec) __builtin_convertvector(loaded, step_words);
}

UM_INLINE um_uvec add_products(um_uvec sums, um_uvec weights, const word *words) {
    const um_uvec pairs = (um_uvec)((step_words)weights * (step_words)um_vec_load(words));
    return sums + (um_uvec)(((um_ivec)(pairs << 16) >> 16) + ((um_ivec)pairs >> 16));
}

#include "int8/cpu/product_body.h"

const um_int8_isa um_int8_portable = {convert_row, TILE_TOKENS, tile_bytes, arrange_tile,
                                      multiply_block};
