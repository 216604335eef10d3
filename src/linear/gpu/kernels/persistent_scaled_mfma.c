/* The persistent kernel on gfx950's scaled matrix tile, which takes MXFP4 and MXFP8 weights as they
 * lie. It has only been compiled, and run against the simulator's model.
 *
 * The instruction has no 16-bit operand. So on its way into shared memory each block of 32
 * activations becomes a sum of MXFP8 terms, each of what the ones before left over. Three are exact
 * for f16 and bf16, except in values so small that their bits reach below 2^-24 of the block's
 * largest. An infinity makes its block NaN.
 *
 * Needs f16 or bf16, and goes forward only. */
#include "kernel/vendor/amd_scaled.h"

#include "linear/gpu/kernels/persistent_block.h"

enum { TILES = UM_PERSISTENT_MAX_WAVE_TILES, SCALES_AT = UM_SCALED_TERMS * UM_SCALED_DEPTH };

/* What does not exist is zero. */
UM_INLINE void fetch_weights(const um_persistent_block *b, int first_step, um_scaled_operand *a) {
    const um_persistent_operands *io = b->io;
    const int quarter = b->lane / 16, block_step = first_step + quarter * UM_GROUP;
    const um_scaled_operand zeros = {0};
    UM_UNROLL
    for (int tile = 0; tile < TILES; tile++) {
        const int output = b->wave_output + tile * 16 + b->lane % 16;
        const um_weight_row row =
            um_weight_row_of(io->args, b->item.expert, b->item.first_output + output);
        const bool has_bytes = um_format_bits(io->args->weight.format) == 8;
        const int step = has_bytes ? first_step + quarter * 16 : block_step;
        a[tile] = zeros;
        if (output >= b->item.outputs)
            continue;
        if (step < b->depth)
            a[tile].codes[0] = um_by_words(*um_group_codes(io, row, step));
        if (has_bytes && step + 64 < b->depth)
            a[tile].codes[1] = um_by_words(*um_group_codes(io, row, step + 64));
        if (block_step < b->depth)
            a[tile].scale =
                io->weight.scales[um_microscale_place(io->args, row, block_step / UM_GROUP)];
    }
}

/* Of the block that four neighbouring lanes hold, as bits without a sign, so that a NaN wins. */
UM_INLINE uint32_t greatest_of_block(const float *values) {
    uint32_t greatest = 0;
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        const uint32_t bits = um_f32_bits(um_fabs(values[i]));
        greatest = bits > greatest ? bits : greatest;
    }
    UM_UNROLL
    for (int mask = 1; mask < 4; mask *= 2) {
        const uint32_t bits = um_f32_bits(um_exchange(um_bits_f32(greatest), mask));
        greatest = bits > greatest ? bits : greatest;
    }
    return greatest;
}

/* Leaves in `values` what the term misses, and returns its scale. */
UM_INLINE uint32_t take_term(float *values, um_u32x2 *codes) {
    const uint32_t scale = um_mx_scale(um_e4m3(), greatest_of_block(values), false);
    const float reciprocal = scale == UM_E8M0_NAN ? 0.0f : um_mx_reciprocal(scale);
    UM_UNROLL
    for (int word = 0; word < 2; word++) {
        float scaled[4], taken[4];
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            scaled[i] = values[word * 4 + i] * reciprocal;
        codes->at[word] = um_pack_e4m3(scaled);
        um_unpack_e4m3(codes->at[word], taken);
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            values[word * 4 + i] = (scaled[i] - taken[i]) * um_e8m0_to_f32(scale);
    }
    return scale;
}

/* A token's row has the codes of each term, and then the scales of each. */
UM_INLINE void store_activations(const um_persistent_block *b, const um_u32x4 *pieces) {
    const int piece = um_own_piece(b), wave_token = um_wave() * UM_WAVE / um_token_pieces(b);
    UM_UNROLL
    for (int pass = 0; pass * um_pass_tokens(b) < b->g.tokens; pass++) {
        if (pass * um_pass_tokens(b) + wave_token >= b->item.tokens)
            continue;
        UM_LDS uint8_t *row =
            b->stage + (pass * um_pass_tokens(b) + um_own_token(b)) * b->g.row_bytes;
        float values[8];
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            values[i] = um_unpack(b->dtype, pieces[pass].at[i / 2], i % 2);
        UM_NO_UNROLL
        for (int term = 0; term < UM_SCALED_TERMS; term++) {
            um_u32x2 codes;
            const uint32_t scale = take_term(values, &codes);
            *(UM_LDS um_u32x2 *)(row + term * UM_SCALED_DEPTH + piece * 8) = codes;
            if (piece % 4 == 0)
                row[SCALES_AT + term * 4 + piece / 4] = (uint8_t)scale;
        }
    }
}

UM_INLINE void add_products(const um_persistent_block *b, int type, const um_scaled_operand *a,
                            um_wave_sums *sums) {
    const int quarter = b->lane / 16;
    UM_UNROLL
    for (int t = 0; t < b->g.tokens / UM_TILE_TOKENS; t++) {
        const UM_LDS uint8_t *row = b->stage + (t * UM_TILE_TOKENS + b->lane % 16) * b->g.row_bytes;
        if (t * UM_TILE_TOKENS >= b->item.tokens)
            continue;
        UM_UNROLL
        for (int term = 0; term < UM_SCALED_TERMS; term++) {
            const UM_LDS um_u32x4 *codes = (const UM_LDS um_u32x4 *)(row + term * UM_SCALED_DEPTH);
            const um_scaled_operand x = {{codes[quarter], codes[4 + quarter]},
                                         row[SCALES_AT + term * 4 + quarter]};
            UM_UNROLL
            for (int tile = 0; tile < TILES; tile++)
                um_scaled_multiply(type, sums->at[tile][t], &a[tile], &x);
        }
    }
}

UM_INLINE void multiply_item(const um_persistent_block *b) {
    const int format = b->io->args->weight.format;
    um_wave_sums sums = {{{{0}}}};
    um_scaled_operand next[TILES];
    um_u32x4 pieces[UM_MOST_PIECES];
    fetch_weights(b, 0, next);
    um_fetch_activations(b, 0, pieces);
    UM_NO_UNROLL
    for (int step = 0; step < b->depth; step += UM_SCALED_DEPTH) {
        um_await_activations(b, pieces);
        const um_scaled_operand a[TILES] = {next[0], next[1]};
        um_barrier();
        store_activations(b, pieces);
        fetch_weights(b, step + UM_SCALED_DEPTH, next);
        um_fetch_activations(b, step + UM_SCALED_DEPTH, pieces);
        um_barrier();
        if (b->wave_output >= b->item.outputs)
            continue;
        if (format == UM_KERNEL_MXFP4)
            add_products(b, UM_SCALED_E2M1, a, &sums);
        else if (format == UM_KERNEL_MXFP8_E5M2)
            add_products(b, UM_SCALED_E5M2, a, &sums);
        else
            add_products(b, UM_SCALED_E4M3, a, &sums);
    }
    um_finish_sums(b, &sums);
}

UM_KERNEL(UM_PERSISTENT_THREADS(UM_TARGET), 1) um_linear_mx_scaled_mfma(UM_PERSISTENT_PARAMETERS) {
    const um_persistent_operands io = UM_PERSISTENT_OPERANDS;
    um_persistent_block b =
        um_persistent_block_of(um_scaled_geometry(), io.args->dtype, &io, UM_GIVEN_SHARED);
    um_wait_for_inputs();
    while (um_next_work(&io, b.g.tokens, b.g.outputs, &b.item))
        multiply_item(&b);
}
