#include "moe/cpu/combine.h"

#include "core/simd/portable.h"
#include "core/threads.h"

enum { PIECE_VALUES = 512, THREAD_VALUES = 1 << 13 };

static void combine_piece(const um_combination *all, int64_t token, int64_t first, int64_t count) {
    const int64_t top_k = all->routing->top_k;
    float sums[PIECE_VALUES] = {0};
    for (int64_t pair = token * top_k; pair < (token + 1) * top_k; pair++) {
        if (um_pair_expert(all->routing, pair) < 0)
            continue;
        const float gamma = all->gammas ? um_load_float(all->gammas, all->gamma_dtype, pair) : 1;
        const float *result = all->results + pair * all->width + first;
        for (int64_t i = 0; i < count; i++)
            sums[i] += gamma * result[i];
    }
    for (int64_t i = 0; i < count; i += UM_LANES)
        um_vec_store_some(all->out, all->out_dtype, token * all->width + first + i, count - i,
                          um_vec_load(sums + i));
}

static void combine_tokens(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_combination all = *(const um_combination *)argument;
    for (int64_t token = first; token < end; token++)
        for (int64_t at = 0; at < all.width; at += PIECE_VALUES)
            combine_piece(&all, token, at, um_min(PIECE_VALUES, all.width - at));
}

void um_combine(const um_call *call, um_combination combination) {
    const int64_t values = um_pair_count(combination.routing) * combination.width;
    um_parallel_ranges(call, um_threads_for(call, values, THREAD_VALUES),
                       combination.routing->tokens, 1, combine_tokens, &combination);
}
