/* What follows a grouped product: the activation or its gradient, or the sum of a token's pairs. */
#include "linear/gpu/kernels/steps.h"
#include "moe/gpu/kernels/pairs.h"

#include "linear/activation.h"

typedef struct {
    float gates[8], ups[8];
} projection;

/* args->width is the inner size, half a row of h. */
UM_INLINE projection load_projection(const UM_GLOBAL uint8_t *h, const um_rows_args *args,
                                     int64_t row, int64_t first) {
    projection p;
    if (!args->gating.interleaved) {
        um_load_steps(h, UM_KERNEL_F32, args->width, 2 * row, first, p.gates);
        um_load_steps(h, UM_KERNEL_F32, args->width, 2 * row + 1, first, p.ups);
        return p;
    }
    float both[16] = {0};
    um_load_steps(h, UM_KERNEL_F32, 2 * args->width, row, 2 * first, both);
    if (first + 4 < args->width)
        um_load_steps(h, UM_KERNEL_F32, 2 * args->width, row, 2 * first + 8, both + 8);
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        p.gates[i] = both[2 * i];
        p.ups[i] = both[2 * i + 1];
    }
    return p;
}

UM_INLINE void store_projection(UM_GLOBAL uint8_t *h, const um_rows_args *args, int64_t row,
                                int64_t first, const projection *p) {
    const int dtype = args->dtype, order = UM_STEPS_IN_ORDER;
    if (!args->gating.interleaved) {
        um_store_steps(h, dtype, order, args->width, 2 * row, first, p->gates);
        um_store_steps(h, dtype, order, args->width, 2 * row + 1, first, p->ups);
        return;
    }
    float both[16];
    UM_UNROLL
    for (int i = 0; i < 8; i++) {
        both[2 * i] = p->gates[i];
        both[2 * i + 1] = p->ups[i];
    }
    um_store_steps(h, dtype, order, 2 * args->width, row, 2 * first, both);
    if (first + 4 < args->width)
        um_store_steps(h, dtype, order, 2 * args->width, row, 2 * first + 8, both + 8);
}

/* Over all places. Those that no pair took hold garbage, which goes no further. */
UM_KERNEL(UM_MOE_THREADS, 8)
um_activate_rows(UM_BUFFER(const uint8_t, h), UM_BUFFER(uint8_t, z), UM_ARGS(um_rows_args)) {
    const um_rows_args *args = UM_GIVEN_ARGS;
    const um_row_part part = um_row_part_of(args);
    um_wait_for_inputs();
    if (part.first >= args->width)
        return;
    const projection p = load_projection(UM_AT(h), args, part.row, part.first);
    float values[8];
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        values[i] = um_activate(&args->gating, p.gates[i], p.ups[i]);
    um_store_steps(UM_AT(z), args->dtype, args->step_order, args->width, part.row, part.first,
                   values);
}

/* Stores this thread's share of the gradient of h, and returns its share of z . grad_z. */
UM_INLINE float differentiate_row(const um_rows_args *args, const UM_GLOBAL uint8_t *h,
                                  const UM_GLOBAL uint8_t *grad_z, UM_GLOBAL uint8_t *grad_h,
                                  int place, float gamma) {
    float sum = 0;
    for (int64_t first = (int64_t)um_thread() * 8; first < args->width;
         first += UM_MOE_BLOCK_STEPS) {
        projection p = load_projection(h, args, place, first);
        float gradient[8];
        um_load_steps(grad_z, UM_KERNEL_F32, args->width, place, first, gradient);
        UM_UNROLL
        for (int i = 0; i < 8; i++) {
            const um_activation_slopes z = um_differentiate(&args->gating, p.gates[i], p.ups[i]);
            sum = um_fma(z.value, gradient[i], sum);
            p.gates[i] = gamma * gradient[i] * z.by_gate;
            p.ups[i] = gamma * gradient[i] * z.by_up;
        }
        store_projection(grad_h, args, place, first, &p);
    }
    return sum;
}

/* This thread's share of the product of two rows of the hidden size. */
UM_INLINE float dot_rows(const um_rows_args *args, const UM_GLOBAL uint8_t *a, int a_row,
                         const UM_GLOBAL uint8_t *b, int b_row) {
    float sum = 0;
    for (int64_t first = (int64_t)um_thread() * 8; first < args->hidden;
         first += UM_MOE_BLOCK_STEPS) {
        float left[8], right[8];
        um_load_steps(a, args->dtype, args->hidden, a_row, first, left);
        um_load_steps(b, args->dtype, args->hidden, b_row, first, right);
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            sum = um_fma(left[i], right[i], sum);
    }
    return sum;
}

/* A block to a pair. grad_z lacks the gamma, whose own gradient is z . grad_z + bias . grad_y. */
UM_KERNEL(UM_MOE_THREADS, 4)
um_differentiate_rows(UM_BUFFER(const uint8_t, ids), UM_BUFFER(const int32_t, places),
                      UM_BUFFER(const uint8_t, gammas), UM_BUFFER(const uint8_t, h),
                      UM_BUFFER(const uint8_t, grad_z), UM_BUFFER(const uint8_t, grad_y),
                      UM_BUFFER(const uint8_t, down_bias), UM_BUFFER(uint8_t, grad_h),
                      UM_BUFFER(uint8_t, grad_gammas), UM_ARGS(um_rows_args)) {
    const um_rows_args *args = UM_GIVEN_ARGS;
    UM_LDS float *sums = (UM_LDS float *)UM_GIVEN_SHARED;
    const int pair = um_block();
    um_wait_for_inputs();
    const int place = UM_AT(places)[pair];
    float sum = 0;
    if (place >= 0)
        sum =
            differentiate_row(args, UM_AT(h), UM_AT(grad_z), UM_AT(grad_h), place,
                              UM_AT(gammas) ? um_load(UM_AT(gammas), args->gamma_dtype, pair) : 1);
    if (place >= 0 && UM_AT(down_bias) && UM_AT(grad_gammas))
        sum += dot_rows(args, UM_AT(grad_y), pair / args->routing.top_k, UM_AT(down_bias),
                        um_expert_of(UM_AT(ids), &args->routing, pair));
    sums[um_thread()] = sum;
    um_barrier();
    if (um_thread() || !UM_AT(grad_gammas))
        return;
    for (int i = 1; i < UM_MOE_THREADS; i++)
        sum += sums[i];
    um_store(UM_AT(grad_gammas), args->grad_gamma_dtype, pair, sum);
}

enum { PAIRS_AT_ONCE = 4 };

/* Each row of `out` is the sum, in order, of its pairs' rows times their gammas. */
UM_KERNEL(UM_MOE_THREADS, 6)
um_combine_rows(UM_BUFFER(const int32_t, places), UM_BUFFER(const uint8_t, gammas),
                UM_BUFFER(const uint8_t, rows), UM_BUFFER(uint8_t, out), UM_ARGS(um_rows_args)) {
    const um_rows_args *args = UM_GIVEN_ARGS;
    const um_row_part part = um_row_part_of(args);
    const int end = (part.row + 1) * args->row_pairs;
    um_wait_for_inputs();
    if (part.first >= args->width)
        return;
    float sums[8] = {0};
    for (int first = part.row * args->row_pairs; first < end; first += PAIRS_AT_ONCE) {
        int own_places[PAIRS_AT_ONCE];
        float own_gammas[PAIRS_AT_ONCE], values[PAIRS_AT_ONCE][8] = {{0}};
        UM_UNROLL
        for (int j = 0; j < PAIRS_AT_ONCE; j++) {
            own_places[j] = first + j < end ? UM_AT(places)[first + j] : -1;
            own_gammas[j] = first + j < end && UM_AT(gammas)
                                ? um_load(UM_AT(gammas), args->gamma_dtype, first + j)
                                : 1;
        }
        UM_UNROLL
        for (int j = 0; j < PAIRS_AT_ONCE; j++)
            if (own_places[j] >= 0)
                um_load_steps(UM_AT(rows), args->sum_dtype, args->width, own_places[j], part.first,
                              values[j]);
        UM_UNROLL
        for (int i = 0; i < PAIRS_AT_ONCE * 8; i++)
            if (own_places[i / 8] >= 0)
                sums[i % 8] = um_fma(own_gammas[i / 8], values[i / 8][i % 8], sums[i % 8]);
    }
    um_store_steps(UM_AT(out), args->dtype, UM_STEPS_IN_ORDER, args->width, part.row, part.first,
                   sums);
}
