/* Turning a slice of a tile, 16 outputs by 64 steps, into the scaled registers of four wgmma.
 *
 * Forward, a lane takes one word of each 32 steps, and the activations are ordered to match. In a
 * wide variant the lanes of a quad all load those four words, and each picks its byte of each.
 * Backward, a transposing load gives it the same four outputs of two neighbouring steps, as
 * nibbles i and i + 4. */
#ifndef UM_LINEAR_HOPPER_LIST_DECODE_H
#define UM_LINEAR_HOPPER_LIST_DECODE_H

#include "linear/gpu/kernels/hopper_bits.h"
#include "linear/gpu/kernels/hopper_list_block.h"

/* The weights' row that a tile's row stands for. A lane's two, i and i + 8, are neighbours, so that
 * it stores them at once; half the lanes have them swapped, so that each eight span the banks. */
UM_INLINE int um_list_row(int row) { return row % 8 * 2 + (row / 8 ^ row / 4 % 2); }

/* Where in shared memory a multiplying lane starts to read. */
typedef struct {
    int table, codes[2], scales[2]; /* there is a second of either for a second row */
    uint32_t pick;
} um_list_reader;

UM_INLINE um_list_reader um_list_reader_of(const um_list_block *b) {
    const int lane = b->lane, first_row = b->wave * b->wave_tiles * 16;
    const bool fine = um_list_scales_are_fine(b);
    um_list_reader reader = {0, {0, 0}, {0, 0}, 0};
    reader.table = um_keep((int)sizeof(um_list_shared) + lane * 4);
    if (b->backward) {
        const int column = fine ? b->wave * 2 + lane / 16 : b->wave;
        reader.codes[0] = um_keep(um_hopper_swizzle(lane, b->wave));
        reader.scales[0] = um_keep(column * um_list_backward_stride(b) * 2 + lane % 4 * 16);
        return reader;
    }
    if (b->wide)
        reader.pick = um_hopper_own_pick(lane);
    else
        reader.codes[0] = um_keep(um_hopper_swizzle(first_row + um_list_row(lane % 16), lane / 16));
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        const int row = first_row + um_list_row(lane / 4 + 8 * i);
        reader.scales[i] = um_keep(row * UM_LIST_SPAN_STRIDE * 2 + (fine ? lane / 2 % 2 * 16 : 0));
        if (b->wide)
            reader.codes[i] = um_keep(um_hopper_swizzle(row, 0));
    }
    return reader;
}

/* From one stage's scales in a span to the next's. */
UM_INLINE int um_list_stage_scale_bytes(const um_list_block *b) {
    return b->backward ? UM_HOPPER_DEPTH * 2 : um_list_scales_are_fine(b) ? 32 : 16;
}

/* The table has a copy in each bank, and a lane uses its own. The multiplying threads fill it. */
UM_INLINE void um_list_fill_table(const um_list_block *b) {
    const int format = b->args->weight.format;
    const bool low_first = b->backward || um_format_is_microscaled(format);
    const uint32_t thread = (uint32_t)um_thread();
    const float low = um_code_value(format, thread / 8 % 16);
    UM_UNROLL
    for (uint32_t pass = 0; pass < 8; pass++) {
        const float high = um_code_value(format, pass * 2 + thread / 128);
        const uint32_t pair = um_pack(b->dtype, low_first ? low : high, low_first ? high : low);
        const um_u32x4 copies = {{pair, pair, pair, pair}};
        ((um_u32x4 *)(b->memory + sizeof(um_list_shared)))[pass * 256 + thread] = copies;
    }
}

/* Forward it holds one tile's, and backward both tiles'. If wide, it has each register's word. */
typedef struct {
    uint32_t codes[16], factors[8];
} um_list_slice;

UM_INLINE um_list_slice um_list_load_slice(const um_list_block *b, const um_list_reader *reader,
                                           const uint8_t *codes, const uint8_t *scales, int slice,
                                           int tile) {
    um_list_slice loaded = {{0}, {0}};
    if (!b->backward) {
        if (b->wide)
            um_hopper_load_words(codes, reader->codes, slice, loaded.codes);
        else
            um_ptx_ldmatrix_x4(loaded.codes, codes + (reader->codes[0] ^ slice * 32) +
                                                 tile * 16 * UM_HOPPER_ROW_BYTES);
        UM_UNROLL
        for (int i = 0; i < 2; i++)
            loaded.factors[i] =
                *(const uint32_t *)(scales + reader->scales[i] +
                                    tile * 16 * UM_LIST_SPAN_STRIDE * 2 + slice * 4);
        return loaded;
    }
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        const int step = slice * 64 + i * 32;
        const um_u32x4 factors = *(const um_u32x4 *)(scales + reader->scales[0] + step * 2);
        um_ptx_ldmatrix_x4_transposed(loaded.codes + i * 4,
                                      codes + reader->codes[0] + step * UM_HOPPER_ROW_BYTES);
        UM_UNROLL
        for (int j = 0; j < 4; j++)
            loaded.factors[i * 4 + j] = factors.at[j];
    }
    return loaded;
}

/* Pair `i` of a word's four. */
UM_INLINE uint32_t um_list_decode_pair(const um_list_block *b, const um_list_reader *reader,
                                       uint32_t word, int i) {
    if (b->by_bits)
        return um_e2m1_pair_by_bits(word, i);
    const uint32_t own = (uint32_t)reader->table;
    const uint32_t place = b->backward ? um_ptx_dp4a((i % 2 ? word : word << 4) & 0xf0f0f0f0u,
                                                     (8u | 128u << 16) << i / 2 * 8, own)
                                       : um_ptx_dp4a(word, 128u << i * 8, own);
    return *(const uint32_t *)(b->memory + place);
}

/* Register i is that of row i % 2 and steps i / 2 * 8 onward. */
UM_INLINE uint32_t um_list_factor_of(const um_list_block *b, const um_list_slice *loaded, int i) {
    return b->backward ? loaded->factors[i / 2] : um_ptx_repeat_half(loaded->factors[i % 2], i / 8);
}

/* Register i, not yet scaled. */
UM_INLINE uint32_t um_list_decode(const um_list_block *b, const um_list_reader *reader,
                                  const um_list_slice *loaded, int tile, int i) {
    if (b->wide)
        return *(const uint32_t *)(b->memory + um_ptx_dp4a(loaded->codes[i], reader->pick,
                                                           (uint32_t)reader->table));
    return b->backward
               ? um_list_decode_pair(b, reader, loaded->codes[i / 2], tile * 2 + i % 2)
               : um_list_decode_pair(b, reader, loaded->codes[i / 8 * 2 + i % 2], i / 2 % 4);
}

#endif
