/* Uniforms and normals in f64, for the devices that have it. */
#include "random/gpu/kernels/draws.h"
#include "random/values64.h"

UM_KERNEL(UM_RANDOM_THREADS, 2)
um_random_doubles(UM_BUFFER(double, out), UM_BUFFER(const uint32_t, key),
                  UM_BUFFER(const uint32_t, position), UM_ARGS(um_random_args)) {
    const um_random_args *args = UM_GIVEN_ARGS;
    UM_LDS uint32_t *words = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const um_rounds all = um_rounds_for(args, UM_AT(key), UM_AT(position));
    UM_NO_UNROLL
    for (int64_t round = um_block(); round < all.rounds; round += um_blocks()) {
        const int64_t first = um_make_round(&all, round, words);
        UM_NO_UNROLL
        for (int i = um_thread(); i < UM_RANDOM_THREADS << all.shift; i += UM_RANDOM_THREADS)
            if (first + i >= 0 && first + i < args->count)
                UM_AT(out)[first + i] = um_random_f64(args, um_draw_at(&all, words, i));
    }
}
