/* A decoder's steps. For a few tokens their time is the latency of their loads, so a thread starts
 * all that it can at once, and works out its places before it waits for the kernel before. */
#include "kernel/floats.h"
#include "kernel/reduce.h"

#include "decoder/args.h"
#include "linear/activation.h"

enum { RUNS_AT_ONCE = 2 };

/* How a thread moves values. Where both are constants, no branch parts its loads. */
typedef struct {
    int dtype, run;
} access;

#define WITH_ACCESS(args, statement)                                                               \
    if ((args)->run == 1) {                                                                        \
        const access as = {(args)->dtype, 1};                                                      \
        statement;                                                                                 \
    } else if ((args)->dtype == UM_KERNEL_BF16) {                                                  \
        const access as = {UM_KERNEL_BF16, 8};                                                     \
        statement;                                                                                 \
    } else if ((args)->dtype == UM_KERNEL_F16) {                                                   \
        const access as = {UM_KERNEL_F16, 8};                                                      \
        statement;                                                                                 \
    } else {                                                                                       \
        const access as = {UM_KERNEL_F32, 8};                                                      \
        statement;                                                                                 \
    }

UM_INLINE void load_run(access as, const UM_GLOBAL uint8_t *array, int64_t index, float *values) {
    if (as.run == 8)
        um_load8(array, as.dtype, index, values);
    else
        values[0] = um_load(array, as.dtype, index);
}

UM_INLINE void store_run(access as, UM_GLOBAL uint8_t *array, int64_t index, const float *values) {
    if (as.run == 8)
        um_store8(array, as.dtype, index, values);
    else
        um_store(array, as.dtype, index, values[0]);
}

/* A thread's runs from one place in a row, a block's worth apart. */
typedef struct {
    float at[RUNS_AT_ONCE][8];
} runs;

UM_INLINE int64_t place_of_run(access as, int64_t first, int i) {
    return first + (int64_t)i * UM_DECODER_THREADS * as.run;
}

/* Runs past the row's end repeat the first. */
UM_INLINE runs load_runs(access as, const UM_GLOBAL uint8_t *array, int64_t row, int64_t width,
                         int64_t first) {
    runs loaded = {{{0}}};
    UM_UNROLL
    for (int i = 0; i < RUNS_AT_ONCE; i++) {
        const int64_t place = place_of_run(as, first, i);
        load_run(as, array, row * width + (place < width ? place : first), loaded.at[i]);
    }
    return loaded;
}

UM_INLINE void store_runs(access as, UM_GLOBAL uint8_t *array, int64_t row, int64_t width,
                          int64_t first, const runs *values) {
    UM_UNROLL
    for (int i = 0; i < RUNS_AT_ONCE; i++)
        if (place_of_run(as, first, i) < width)
            store_run(as, array, row * width + place_of_run(as, first, i), values->at[i]);
}

UM_INLINE float as_stored(int dtype, float value) {
    return dtype == UM_KERNEL_F32 ? value : um_unpack(dtype, um_pack(dtype, value, 0), 0);
}

/* Returns this thread's share of the row's squares. */
UM_INLINE float add_and_square(access as, int64_t width, const UM_GLOBAL uint8_t *x,
                               UM_GLOBAL uint8_t *residual) {
    const UM_GLOBAL uint8_t *earlier = residual ? (const UM_GLOBAL uint8_t *)residual : x;
    float squares = 0;
    for (int64_t first = (int64_t)um_thread() * as.run; first < width;
         first = place_of_run(as, first, RUNS_AT_ONCE)) {
        runs sums = load_runs(as, x, um_block(), width, first);
        const runs before = load_runs(as, earlier, um_block(), width, first);
        float part = 0;
        UM_UNROLL
        for (int j = 0; j < RUNS_AT_ONCE * 8; j++) {
            float *sum = &sums.at[j / 8][j % 8];
            *sum = residual ? as_stored(as.dtype, *sum + before.at[j / 8][j % 8]) : *sum;
            part = place_of_run(as, first, j / 8) < width ? um_fma(*sum, *sum, part) : part;
        }
        squares += part;
        if (residual)
            store_runs(as, residual, um_block(), width, first, &sums);
    }
    return squares;
}

UM_INLINE void scale_row(access as, int64_t width, const UM_GLOBAL uint8_t *x,
                         const UM_GLOBAL uint8_t *weight, float factor, UM_GLOBAL uint8_t *out) {
    for (int64_t first = (int64_t)um_thread() * as.run; first < width;
         first = place_of_run(as, first, RUNS_AT_ONCE)) {
        runs values = load_runs(as, x, um_block(), width, first);
        const runs weights = load_runs(as, weight, 0, width, first);
        UM_UNROLL
        for (int j = 0; j < RUNS_AT_ONCE * 8; j++)
            values.at[j / 8][j % 8] = values.at[j / 8][j % 8] * factor * weights.at[j / 8][j % 8];
        store_runs(as, out, um_block(), width, first, &values);
    }
}

/* A block to a row. A thread reads back only the sums that it stored itself. */
UM_KERNEL(UM_DECODER_THREADS, 2)
um_normalise_rows(UM_BUFFER(const uint8_t, x), UM_BUFFER(uint8_t, residual),
                  UM_BUFFER(const uint8_t, weight), UM_BUFFER(uint8_t, out),
                  UM_ARGS(um_decoder_args)) {
    const um_decoder_args *args = UM_GIVEN_ARGS;
    const int64_t width = args->width, own_byte = (int64_t)um_thread() * 64;
    if (own_byte < width * (args->dtype == UM_KERNEL_F32 ? 4 : 2))
        um_prefetch(UM_AT(weight) + own_byte);
    um_wait_for_inputs();
    float squares;
    WITH_ACCESS(args, squares = add_and_square(as, width, UM_AT(x), UM_AT(residual)))
    squares = um_block_sum(squares, UM_DECODER_THREADS, (UM_LDS float *)UM_GIVEN_SHARED);
    const float factor =
        um_reciprocal(um_sqrt(squares * um_reciprocal((float)width) + args->epsilon));
    const UM_GLOBAL uint8_t *sums =
        UM_AT(residual) ? (const UM_GLOBAL uint8_t *)UM_AT(residual) : UM_AT(x);
    WITH_ACCESS(args, scale_row(as, width, sums, UM_AT(weight), factor, UM_AT(out)))
}

UM_INLINE void gate_run(access as, const um_decoder_args *args, const UM_GLOBAL uint8_t *h,
                        int64_t first_gate, UM_GLOBAL uint8_t *out, int64_t first) {
    float gates[8], ups[8];
    load_run(as, h, first_gate, gates);
    load_run(as, h, first_gate + args->width, ups);
    UM_UNROLL
    for (int i = 0; i < as.run; i++)
        gates[i] = um_activate(&args->gating, gates[i], ups[i]);
    store_run(as, out, first, gates);
}

UM_KERNEL(UM_DECODER_THREADS, 4)
um_gate_rows(UM_BUFFER(const uint8_t, h), UM_BUFFER(uint8_t, out), UM_ARGS(um_decoder_args)) {
    const um_decoder_args *args = UM_GIVEN_ARGS;
    const int64_t first = ((int64_t)um_block() * UM_DECODER_THREADS + um_thread()) * args->run;
    const int64_t row = first / args->width;
    um_wait_for_inputs();
    if (row >= args->rows)
        return;
    WITH_ACCESS(args, gate_run(as, args, UM_AT(h), first + row * args->width, UM_AT(out), first))
}

/* Where a thread's pairs come from and go. */
typedef struct {
    const UM_GLOBAL uint8_t *from, *cosines, *sines;
    UM_GLOBAL uint8_t *to;
    int64_t first, first_angle, first_stored, half_width;
    bool turns, is_lost;
} rotation;

UM_INLINE void rotate_run(access as, const rotation *r) {
    const access angles = {UM_KERNEL_F32, as.run};
    float low[8], high[8], c[8], s[8];
    load_run(as, r->from, r->first, low);
    load_run(as, r->from, r->first + r->half_width, high);
    if (r->turns) {
        load_run(angles, r->cosines, r->first_angle, c);
        load_run(angles, r->sines, r->first_angle, s);
        UM_UNROLL
        for (int i = 0; i < as.run; i++) {
            const float a = low[i], b = high[i];
            low[i] = a * c[i] - b * s[i];
            high[i] = b * c[i] + a * s[i];
        }
    }
    UM_UNROLL
    for (int i = 0; i < as.run; i++)
        if (r->is_lost)
            low[i] = high[i] = um_bits_f32(0x7fc00000u);
    store_run(as, r->to, r->first_stored, low);
    store_run(as, r->to, r->first_stored + r->half_width, high);
}

UM_KERNEL(UM_DECODER_THREADS, 4)
um_rotate_rows(UM_BUFFER(const uint8_t, heads), UM_BUFFER(const int64_t, positions),
               UM_BUFFER(const uint8_t, cosines), UM_BUFFER(const uint8_t, sines),
               UM_BUFFER(uint8_t, queries), UM_BUFFER(uint8_t, keys), UM_BUFFER(uint8_t, values),
               UM_ARGS(um_decoder_args)) {
    const um_decoder_args *args = UM_GIVEN_ARGS;
    const int64_t pair = ((int64_t)um_block() * UM_DECODER_THREADS + um_thread()) * args->run;
    const int64_t half_width = args->width / 2, row = pair / half_width, i = pair % half_width;
    const um_head head = um_head_of_row(args, row);
    const bool is_query = head.kind == UM_HEAD_QUERY;
    um_wait_for_inputs();
    if (row >= args->rows)
        return;
    const int64_t position = UM_AT(positions)[head.token];
    const bool is_held = um_cache_holds(args, position);
    if (!is_held && !is_query)
        return;
    const rotation r = {UM_AT(heads),
                        UM_AT(cosines),
                        UM_AT(sines),
                        is_query                   ? UM_AT(queries)
                        : head.kind == UM_HEAD_KEY ? UM_AT(keys)
                                                   : UM_AT(values),
                        row * args->width + i,
                        is_held ? position * half_width + i : 0,
                        (head.row + (is_query ? 0 : position)) * args->width + i,
                        half_width,
                        is_held && head.kind != UM_HEAD_VALUE,
                        !is_held};
    WITH_ACCESS(args, rotate_run(as, &r))
}
