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

/* Some tokens of one expert, by a block of outputs. */
typedef struct {
    int64_t index, first_token, first_output;
    int expert, tokens, outputs; /* no tokens once the work is done */
} um_work_item;

/* The block's first item from `index` on, for a kernel that takes so many tokens and outputs.
 * Neighbours share their tokens, and then their expert, for the cache's sake. The later parts of
 * tiles come last, since many are empty and the blocks should be spared them evenly. */
UM_INLINE um_work_item um_work_from(const um_persistent_operands *io, int64_t index, int tokens,
                                    int outputs) {
    const um_persistent_args *args = io->args;
    const int64_t listed = io->tiles ? io->tiles->list_length : 1;
    um_work_item item = {0};
    for (; index < args->parts * listed * args->output_blocks; index += um_blocks()) {
        const int64_t place = index / args->output_blocks, part = place / listed;
        int64_t first = 0, count = args->m;
        if (io->tiles) {
            const um_token_tile tile = io->tiles[place - part * listed];
            item.expert = tile.expert;
            first = tile.first;
            count = tile.tokens;
        }
        if (part * tokens >= count)
            continue;
        item.index = index;
        item.first_token = first + part * tokens;
        item.first_output = (index - place * args->output_blocks) * outputs;
        item.tokens = (int)um_min64(tokens, count - part * tokens);
        item.outputs = (int)um_min64(outputs, args->outputs - item.first_output);
        break;
    }
    return item;
}

/* Adds the bias and stores a result, if the item has it. */
UM_INLINE void um_work_finish(const um_persistent_operands *io, const um_work_item *item, int token,
                              int output, float sum) {
    const um_persistent_args *args = io->args;
    const int64_t column = item->first_output + output;
    if (token >= item->tokens || output >= item->outputs)
        return;
    if (io->bias)
        sum += um_load(io->bias, args->dtype, item->expert * args->outputs + column);
    um_store(io->out, args->out_dtype, (item->first_token + token) * args->outputs + column, sum);
}

#endif
