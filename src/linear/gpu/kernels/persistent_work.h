/* How the blocks of a persistent kernel share out its work, and where the results go. */
#ifndef UM_LINEAR_PERSISTENT_WORK_H
#define UM_LINEAR_PERSISTENT_WORK_H

#include "kernel/floats.h"
#include "quant/gpu/kernels/packed.h"

#include "linear/gpu/kernels/persistent_args.h"

#define UM_PERSISTENT_PARAMETERS                                                                   \
    UM_PACKED_BUFFERS, UM_BUFFER(const uint8_t, in), UM_BUFFER(const uint8_t, bias),               \
        UM_BUFFER(const um_token_tile, tiles), UM_BUFFER(uint8_t, out),                            \
        UM_ARGS(um_persistent_args)
#define UM_PERSISTENT_OPERANDS                                                                     \
    {UM_GIVEN_ARGS, UM_PACKED_VIEW, UM_AT(in), UM_AT(bias), UM_AT(tiles), UM_AT(out)}

typedef struct {
    const um_persistent_args *args;
    um_packed_view weight;
    const UM_GLOBAL uint8_t *in, *bias;
    const UM_GLOBAL um_token_tile *tiles;
    UM_GLOBAL uint8_t *out;
} um_persistent_operands;

/* Some tokens of one expert, by a block of outputs. It starts as zeros. */
typedef struct {
    int64_t taken; /* how far past the block's first item its next one is */
    int64_t first_token, first_output;
    int expert, tokens, outputs;
    int tokens_left; /* of a listed tile that is wider than the kernel's */
} um_work_item;

/* Moves on to the block's next item, if it has one, for a kernel that takes so many tokens and
 * outputs. Neighbouring blocks share their tokens, and then their expert, for the cache's sake. */
UM_INLINE bool um_next_work(const um_persistent_operands *io, int tokens, int outputs,
                            um_work_item *item) {
    const um_persistent_args *args = io->args;
    item->first_token += tokens;
    if (!item->tokens_left) {
        const int64_t index = um_block() + item->taken, tile = index / args->output_blocks;
        if (tile >= args->most_tiles || (io->tiles && tile >= io->tiles->list_length))
            return false;
        item->taken += um_blocks();
        item->first_output = (index - tile * args->output_blocks) * outputs;
        item->outputs = (int)um_min64(outputs, args->outputs - item->first_output);
        item->first_token = tile * tokens;
        item->tokens_left = (int)um_min64(tokens, args->m - item->first_token);
        if (io->tiles) {
            item->expert = io->tiles[tile].expert;
            item->first_token = io->tiles[tile].first;
            item->tokens_left = io->tiles[tile].tokens;
        }
    }
    item->tokens = um_min(tokens, item->tokens_left);
    item->tokens_left -= item->tokens;
    return true;
}

/* Adds the planes and the bias, and stores the results. `sums` starts at the item's token `first`.
 * All of the block's threads call it. */
UM_INLINE void um_work_finish(const um_persistent_operands *io, const um_work_item *item,
                              int threads, um_sums_layout layout, const UM_LDS float *sums,
                              int first) {
    const um_persistent_args *args = io->args;
    const int across = um_min(threads, layout.outputs);
    const int tokens = um_min(layout.tokens, item->tokens - first);
    UM_NO_UNROLL
    for (int output = um_thread() % across; output < item->outputs; output += across) {
        const int64_t column = item->first_output + output;
        const float bias =
            io->bias ? um_load(io->bias, args->dtype, item->expert * args->outputs + column) : 0.0f;
        UM_NO_UNROLL
        for (int token = um_thread() / across; token < tokens; token += threads / across) {
            float sum = sums[um_sum_place(layout, 0, token, output)];
            UM_UNROLL
            for (int plane = 1; plane < layout.planes; plane++)
                sum += sums[um_sum_place(layout, plane, token, output)];
            um_store(io->out, args->out_dtype,
                     (item->first_token + first + token) * args->outputs + column, sum + bias);
        }
    }
}

#endif
