/* The persistent kernel on plain multiply-adds, for any format, dtype, shape and direction.
 *
 * A block makes up to 64 tokens by 64 outputs, 32 steps at a time. For each of those stages a
 * thread decodes eight neighbouring weights and converts eight activations, which it fetched while
 * the stage before was multiplied. */
#include "linear/gpu/kernels/persistent_weights.h"

enum { RUN = 8, MOST_SUMS = 16 };

typedef struct {
    um_u32x2 codes;
    um_fetched_scale scale;
    um_u32x4 in[2];
} fetched_stage;

/* Where in a stage a thread's run of activations starts. */
UM_INLINE int run_token(void) { return um_thread() / (UM_TILED_DEPTH / RUN); }
UM_INLINE int run_step(void) { return um_thread() % (UM_TILED_DEPTH / RUN) * RUN; }

/* And its run of weights, which goes along k: over steps, or for the
 * gradient over outputs. */
typedef struct {
    int output, step;
    int64_t row, column; /* in the expert's matrix */
} weight_run;

UM_INLINE weight_run run_of(const um_persistent_args *args, const um_work_item *item,
                            int64_t first_step) {
    const int thread = um_thread();
    weight_run run;
    run.output = args->backward ? thread / UM_TILED_DEPTH * RUN : run_token();
    run.step = args->backward ? thread % UM_TILED_DEPTH : run_step();
    run.row = args->backward ? first_step + run.step : item->first_output + run.output;
    run.column = args->backward ? item->first_output + run.output : first_step + run.step;
    return run;
}

/* What does not exist is zero. Rows that are not whole runs are left until they are stored. */
UM_INLINE fetched_stage fetch_stage(const um_persistent_operands *io, const um_work_item *item,
                                    int64_t first_step) {
    const um_persistent_args *args = io->args;
    const weight_run run = run_of(args, item, first_step);
    fetched_stage stage = {0};
    if (args->k % RUN == 0 && run.row < args->n && run.column < args->k) {
        const um_weight_row row = um_weight_row_of(args, item->expert, run.row);
        const int64_t word = (row.first + run.column) >> 3;
        if (um_format_bits(args->weight.format) == 8)
            stage.codes = ((const UM_GLOBAL um_u32x2 *)io->weight.data)[word];
        else
            stage.codes.at[0] = ((const UM_GLOBAL uint32_t *)io->weight.data)[word];
        stage.scale = um_fetch_scale(io, row, run.column);
    }
    const int64_t step = first_step + run_step();
    if (args->depth % RUN == 0 && run_token() < item->tokens && step < args->depth) {
        const int64_t index = ((item->first_token + run_token()) * args->depth + step) >> 3;
        const UM_GLOBAL um_u32x4 *in = (const UM_GLOBAL um_u32x4 *)io->in;
        stage.in[0] = in[args->dtype == UM_KERNEL_F32 ? 2 * index : index];
        if (args->dtype == UM_KERNEL_F32)
            stage.in[1] = in[2 * index + 1];
    }
    return stage;
}

UM_INLINE void store_weights(const um_persistent_operands *io, const um_work_item *item,
                             int64_t first_step, const fetched_stage *stage, float offset,
                             UM_LDS um_tiled_shared *shared) {
    const um_persistent_args *args = io->args;
    const weight_run run = run_of(args, item, first_step);
    const int stride = args->backward ? UM_TILED_DEPTH + 4 : 1;
    UM_LDS float *to =
        (UM_LDS float *)shared->stage.weights + run.output * (UM_TILED_DEPTH + 4) + run.step;
    if (args->k % RUN) { /* NF4 or FP4, whose bytes and blocks cross rows */
        const int64_t first = um_weight_row_of(args, item->expert, run.row).first + run.column;
        UM_NO_UNROLL
        for (int i = 0; i < RUN; i++)
            to[i * stride] =
                run.row < args->n && run.column + i < args->k
                    ? shared->tables.values[um_code_at(&io->weight, UM_KERNEL_NF4, first + i)] *
                          um_absmax_at(&io->weight, (first + i) >> args->weight.block_shift)
                    : 0.0f;
        return;
    }
    const float scale = um_decode_scale(io, &shared->tables, stage->scale, offset);
    float weights[RUN];
    if (um_format_bits(args->weight.format) == 8)
        um_decode_bytes(&shared->tables, stage->codes.at, scale, weights);
    else
        um_decode_nibbles(args->weight.format, &shared->tables, stage->codes.at[0], scale, weights);
    UM_UNROLL
    for (int i = 0; i < RUN; i++)
        to[i * stride] = weights[i];
}

UM_INLINE void store_activations(const um_persistent_operands *io, const um_work_item *item,
                                 int64_t first_step, const fetched_stage *stage,
                                 UM_LDS um_tiled_shared *shared) {
    const um_persistent_args *args = io->args;
    UM_LDS float *to = &shared->stage.in[run_token()][run_step()];
    if (run_token() >= item->tokens)
        return;
    if (args->depth % RUN) {
        const int64_t step = first_step + run_step();
        const int64_t first = (item->first_token + run_token()) * args->depth + step;
        UM_NO_UNROLL
        for (int i = 0; i < RUN; i++)
            to[i] = step + i < args->depth ? um_load(io->in, args->dtype, first + i) : 0.0f;
        return;
    }
    UM_UNROLL
    for (int i = 0; i < RUN; i++)
        to[i] = args->dtype == UM_KERNEL_F32
                    ? um_bits_f32(stage->in[i / 4].at[i % 4])
                    : um_unpack(args->dtype, stage->in[0].at[i / 2], i % 2);
}

/* A thread's results. Few tokens are spread over more threads, which changes no sum's order. */
typedef struct {
    int tokens, outputs;
} share;

UM_INLINE share share_of(int tokens) {
    const share own = {tokens <= 16 ? 1 : 4, tokens <= 4 ? 1 : 4};
    return own;
}

UM_INLINE int own_token(share own, int i) {
    return (own.outputs == 1 ? um_thread() / 64 : um_thread() / 16) * own.tokens + i;
}

UM_INLINE int own_output(share own, int j) {
    return (own.outputs == 1 ? um_thread() % 64 : um_thread() % 16) + j * 16;
}

/* A stage is summed from zero and then added, which keeps the error small for a long k. */
UM_INLINE void add_stage(const UM_LDS um_tiled_shared *shared, share own, float *sums) {
    float parts[MOST_SUMS] = {0};
    UM_NO_UNROLL
    for (int at = 0; at < UM_TILED_DEPTH; at += 4) {
        UM_UNROLL
        for (int i = 0; i < own.tokens * own.outputs; i++) {
            const int t = i / own.outputs, j = i % own.outputs;
            const um_f32x4 x = *(const UM_LDS um_f32x4 *)&shared->stage.in[own_token(own, t)][at];
            const um_f32x4 w =
                *(const UM_LDS um_f32x4 *)&shared->stage.weights[own_output(own, j)][at];
            UM_UNROLL
            for (int d = 0; d < 4; d++)
                parts[t * 4 + j] = um_fma(x.at[d], w.at[d], parts[t * 4 + j]);
        }
    }
    UM_UNROLL
    for (int i = 0; i < own.tokens * own.outputs; i++)
        sums[i] += parts[i];
}

/* A share must be a constant for its sums to stay in registers. */
UM_INLINE void add_own_share(const UM_LDS um_tiled_shared *shared, int tokens, float *sums) {
    const share own = share_of(tokens);
    if (own_token(own, 0) >= tokens)
        return;
    if (own.outputs == 1)
        add_stage(shared, share_of(1), sums);
    else if (own.tokens == 1)
        add_stage(shared, share_of(16), sums);
    else
        add_stage(shared, share_of(UM_TILED_SIDE), sums);
}

UM_INLINE void multiply_item(const um_persistent_operands *io, const um_work_item *item,
                             UM_LDS um_tiled_shared *shared) {
    const share own = share_of(item->tokens);
    const float offset = um_nested_offset(io);
    float sums[MOST_SUMS] = {0};
    fetched_stage stage = fetch_stage(io, item, 0);
    int64_t step = 0;
    do { /* OpenCL's CPU compilers copy the code that follows a barrier which may be skipped */
        um_await(stage.in[1].at[0]);
        um_barrier();
        store_weights(io, item, step, &stage, offset, shared);
        store_activations(io, item, step, &stage, shared);
        step += UM_TILED_DEPTH;
        stage = fetch_stage(io, item, step);
        um_barrier();
        add_own_share(shared, item->tokens, sums);
    } while (step < io->args->depth);
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < MOST_SUMS; i++)
        if (i < own.tokens * own.outputs)
            shared->sums[own_token(own, i / 4)][own_output(own, i % 4)] = sums[i];
    um_barrier();
    const um_sums_layout layout = {1, UM_TILED_SIDE, UM_TILED_SIDE};
    um_work_finish(io, item, UM_TILED_THREADS, layout, (UM_LDS float *)shared->sums, 0);
}

UM_KERNEL(UM_TILED_THREADS, UM_TILED_RESIDENT) um_linear_q4_tiled(UM_PERSISTENT_PARAMETERS) {
    const um_persistent_operands io = UM_PERSISTENT_OPERANDS;
    UM_LDS um_tiled_shared *shared = (UM_LDS um_tiled_shared *)UM_GIVEN_SHARED;
    um_wait_for_inputs();
    um_fill_weight_tables(&io, UM_TILED_THREADS, &shared->tables);
    um_work_item item = {0};
    while (um_next_work(&io, UM_TILED_SIDE, UM_TILED_SIDE, &item))
        multiply_item(&io, &item, shared);
}
