/* y = x * W^T on the matrix units, straight from the checkpoint's bytes.
 *
 * The weights are the tile's A and the tokens its narrow side, so few tokens waste little. Codes
 * and activations stream through a ring in shared memory. A lane turns each byte into a pair of
 * 16-bit values with one lookup, and the scale is applied afterwards, to the f32 sum of a group.
 * That takes fewer instructions than scaling the weights, and rounds less.
 *
 * Needs f16 or bf16, 4-bit codes, k % group == 0 and block >= group. */
#ifndef UM_LINEAR_MATRIX_MULTIPLY_H
#define UM_LINEAR_MATRIX_MULTIPLY_H

#include "linear/gpu/kernels/matrix_finish.h"
#include "linear/gpu/kernels/matrix_load.h"

/* A wave takes k in slices of two tiles. */
enum { UM_SLICE_DEPTH = 64, UM_TOKEN_TILES = UM_MATRIX_MAX_TOKENS / UM_TILE_TOKENS };

/* Where in shared memory this lane starts to read. */
typedef struct {
    int table;
    int codes, tokens[UM_TOKEN_TILES]; /* within a stage */
    int scales;                        /* within a span, in floats */
} um_matrix_reader;

UM_INLINE um_matrix_reader um_matrix_reader_of(const um_matrix_block *b) {
    const um_matrix_geometry g = b->g;
    const int step = b->depth_wave * (g.depth / g.depth_waves), row = um_matrix_tile_row(b, 0);
    um_matrix_reader reader = {0};
    reader.table = um_keep(b->lane % g.table_copies * 4);
    reader.codes = um_keep(row * um_matrix_code_row_bytes(g) + step / 2 +
                           um_tile_codes_offset(b->lane, um_matrix_code_row_bytes(g)));
    reader.scales =
        um_keep((row + um_tile_sum_row(b->lane, 0)) * um_matrix_scale_stride(g) + step / b->group);
    UM_UNROLL
    for (int t = 0; t < g.tokens / UM_TILE_TOKENS; t++)
        reader.tokens[t] = um_keep(um_matrix_codes_bytes(g) + step * 2 +
                                   um_tile_tokens_offset(b->lane, t * UM_TILE_TOKENS, b->tokens,
                                                         um_matrix_token_bytes(g)));
    return reader;
}

UM_INLINE um_u32x4 um_matrix_decode(const um_matrix_block *b, const um_matrix_reader *reader,
                                    uint32_t word) {
    um_u32x4 pairs;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        pairs.at[i] =
            *(const UM_LDS uint32_t *)(b->io.shared + um_byte_times(word, i,
                                                                    (uint32_t)b->g.table_copies * 4,
                                                                    (uint32_t)reader->table));
    return pairs;
}

typedef struct {
    um_u32x4 at[UM_TOKEN_TILES][2][UM_TILE_WORDS];
} um_matrix_activations;

/* Half `h` of a slice, for token tile `t`. */
UM_INLINE void um_matrix_load_activations(const um_matrix_block *b, const um_matrix_reader *reader,
                                          const UM_LDS uint8_t *slice, int t, int h,
                                          um_matrix_activations *x) {
    um_tile_load_tokens(x->at[t][h], slice + reader->tokens[t] + h * 64,
                        um_matrix_token_bytes(b->g));
}

/* One slice of 16 rows. `scales` is that of the first group of the lane's first sum. The first
 * tile loads the activations, each as it is needed, and the rest find them in `x`. */
UM_INLINE void um_matrix_add_tile(const um_matrix_block *b, const um_matrix_reader *reader,
                                  um_matrix_sums *sums, int tile, const uint32_t *codes,
                                  const UM_LDS float *scales, const UM_LDS uint8_t *slice,
                                  um_matrix_activations *x) {
    const int group_halves = b->group / 32;
    um_u32x4 weights[2 * UM_TILE_A_WORDS];
    UM_UNROLL
    for (int i = 0; i < 2 * UM_TILE_A_WORDS; i++)
        weights[i] = um_matrix_decode(b, reader, codes[i]);
    UM_UNROLL
    for (int group = 0; group < 2 / group_halves; group++) {
        float row_scales[UM_TILE_SUMS];
        UM_UNROLL
        for (int i = 0; i < UM_TILE_SUMS; i++)
            row_scales[i] = scales[um_tile_sum_row(0, i) * um_matrix_scale_stride(b->g) + group];
        UM_UNROLL
        for (int t = 0; t < b->g.tokens / UM_TILE_TOKENS; t++) {
            float part[UM_TILE_SUMS] = {0};
            UM_UNROLL
            for (int h = group; h < group + group_halves; h++) {
                if (tile == 0)
                    um_matrix_load_activations(b, reader, slice, t, h, x);
                um_tile_multiply(b->dtype, part, weights + h * UM_TILE_A_WORDS, x->at[t][h]);
            }
            UM_UNROLL
            for (int i = 0; i < UM_TILE_SUMS; i++)
                sums->at[tile][t][i] = um_fma(part[i], row_scales[i], sums->at[tile][t][i]);
        }
    }
}

UM_INLINE void um_matrix_add_stage(const um_matrix_block *b, const um_matrix_reader *reader,
                                   um_matrix_sums *sums, int tiles, const UM_LDS uint8_t *stage,
                                   const UM_LDS float *scales) {
    const um_matrix_geometry g = b->g;
    const int row_bytes = um_matrix_code_row_bytes(g), tile_rows = g.row_waves * 16;
    UM_UNROLL
    for (int step = 0; step < g.depth / g.depth_waves; step += UM_SLICE_DEPTH) {
        uint32_t codes[UM_MATRIX_MAX_WAVE_TILES][2 * UM_TILE_A_WORDS];
        um_matrix_activations x;
        UM_UNROLL
        for (int tile = 0; tile < tiles; tile++)
            um_tile_load_codes(codes[tile],
                               stage + reader->codes + tile * tile_rows * row_bytes + step / 2,
                               row_bytes);
        UM_UNROLL
        for (int tile = 0; tile < tiles; tile++)
            um_matrix_add_tile(b, reader, sums, tile, codes[tile],
                               scales + reader->scales +
                                   tile * tile_rows * um_matrix_scale_stride(g) + step / b->group,
                               stage + step * 2, &x);
    }
}

/* The count of tiles must be a constant for their loads to overlap, so the likely ones each have
 * a copy of the loop. */
UM_INLINE void um_matrix_add_own_tiles(const um_matrix_block *b, const um_matrix_reader *reader,
                                       um_matrix_sums *sums, const UM_LDS uint8_t *stage,
                                       const UM_LDS float *scales) {
    const int most = b->g.wave_tiles;
    if (um_matrix_tile_row(b, most - 1) < b->rows)
        um_matrix_add_stage(b, reader, sums, most, stage, scales);
    else if (most > 1 && um_matrix_tile_row(b, most == 2 ? 0 : most / 2) < b->rows)
        um_matrix_add_stage(b, reader, sums, most - 1, stage, scales);
    else if (most > 2 && um_matrix_tile_row(b, 0) < b->rows)
        um_matrix_add_stage(b, reader, sums, most / 2, stage, scales);
}

/* A thread's way through k. With waves that only load, each role has its own copy of the loop,
 * and so its own use of the registers; both meet the same barriers. */
UM_INLINE void um_matrix_stream(const um_matrix_block *b, bool loads, bool multiplies,
                                um_matrix_sums *sums) {
    const um_matrix_geometry g = b->g;
    const int stage_bytes = um_matrix_stage_bytes(g), ring_bytes = g.stages * stage_bytes;
    const int span_depth = g.span * b->group;
    const um_matrix_reader reader = um_matrix_reader_of(b);
    UM_LDS uint8_t *ring = b->io.shared + um_matrix_ring_at(g);
    um_matrix_feed feed = {0};
    if (loads)
        feed = um_matrix_feed_of(b);
    um_matrix_span span = {{0}, {0}};
    um_wait_for_inputs();
    if (loads) {
        um_matrix_fetch_span(b, &span, 0);
        um_matrix_start_feed(b, &feed);
        UM_UNROLL
        for (int stage = 0; stage < g.stages - 1; stage++)
            um_matrix_feed_stage(b, &feed, ring + stage * stage_bytes);
    }
    float offset = 0;
    if (b->io.weight.nested_scales) {
        offset = *b->io.weight.nested_offset;
        um_matrix_fill_map(b);
        um_barrier();
    }

    int ready = 0, spent = ring_bytes - stage_bytes, span_at = 0;
    for (int first = 0; first < b->depth; first += span_depth) {
        UM_LDS float *scales = (UM_LDS float *)(b->io.shared + um_matrix_scales_at(g) + span_at);
        span_at = um_matrix_span_bytes(g) - span_at;
        if (loads) {
            um_matrix_store_span(b, &span, offset, scales);
            if (first + span_depth < b->depth)
                um_matrix_fetch_span(b, &span, first + span_depth);
        }
        UM_NO_UNROLL
        for (int left = um_min(span_depth, b->depth - first); left > 0; left -= g.depth) {
            /* One barrier says both that this stage has landed and that the last is spent. */
            if (loads)
                um_copy_wait(g.stages - 2);
            um_barrier();
            if (loads)
                um_matrix_feed_stage(b, &feed, ring + spent);
            if (multiplies && (g.loaders || um_matrix_multiplies(b)))
                um_matrix_add_own_tiles(b, &reader, sums, ring + ready, scales);
            scales += g.depth / b->group;
            spent = ready;
            ready = ready + stage_bytes == ring_bytes ? 0 : ready + stage_bytes;
        }
    }
}

UM_INLINE void um_matrix_multiply(um_matrix_geometry g, int dtype, int group,
                                  const um_matrix_args *args, um_matrix_operands io) {
    const um_matrix_block b = um_matrix_block_of(g, dtype, group, args, io);
    um_matrix_sums sums = {{{{0}}}};
    if (um_thread() < 256)
        um_matrix_fill_table(&b);
    if (!g.loaders)
        um_matrix_stream(&b, true, true, &sums);
    else if (b.loader >= 0)
        um_matrix_stream(&b, true, false, &sums);
    else
        um_matrix_stream(&b, false, true, &sums);
    um_matrix_share_sums(&b, &sums);
    um_matrix_finish(&b);
}

#endif
