/* From a product's sums to its result: scales, bias and outliers. */
#ifndef UM_INT8_ENDING_H
#define UM_INT8_ENDING_H

#include "kernel/floats.h"

#include "int8/gpu/kernels/int8_args.h"
#include "int8/rule.h"

/* The buffers of every kernel that ends a product. `b` has the padded rows. */
#define UM_INT8_BUFFERS                                                                            \
    UM_BUFFER(const uint8_t, a), UM_BUFFER(const uint8_t, b), UM_BUFFER(const float, row_scales),  \
        UM_BUFFER(const float, column_scales), UM_BUFFER(const uint8_t, bias),                     \
        UM_BUFFER(const uint8_t, x), UM_BUFFER(const int64_t, outliers), UM_BUFFER(uint8_t, out),  \
        UM_ARGS(um_int8_product_args)
#define UM_INT8_OPERANDS                                                                           \
    {UM_AT(a),    UM_AT(b), UM_AT(row_scales), UM_AT(column_scales),                               \
     UM_AT(bias), UM_AT(x), UM_AT(outliers),   UM_AT(out)}

typedef struct {
    const UM_GLOBAL uint8_t *a, *b;
    const UM_GLOBAL float *row_scales, *column_scales;
    const UM_GLOBAL uint8_t *bias, *x;
    const UM_GLOBAL int64_t *outliers;
    UM_GLOBAL uint8_t *out;
} um_int8_operands;

UM_INLINE int um_int8_signed(uint32_t byte) { return (int)(byte ^ 128) - 128; }

UM_INLINE float um_int8_bias(const um_int8_product_args *args, const um_int8_operands *io,
                             int64_t output) {
    return io->bias ? um_load(io->bias, args->bias_dtype, output) : 0.0f;
}

/* The column, or -1 at the list's end. */
UM_INLINE int um_int8_outlier(const um_int8_product_args *args, const um_int8_operands *io,
                              int64_t index) {
    const int64_t column = index < args->most_outliers ? io->outliers[index] : -1;
    return (uint64_t)column < (uint64_t)args->k ? (int)column : -1;
}

UM_INLINE float um_int8_weight(const um_int8_product_args *args, const um_int8_operands *io,
                               int64_t output, int column, float scale) {
    return um_int8_decode(um_int8_signed(io->b[output * args->padded_k + column]), scale);
}

/* Or a block would end with a wait for memory, and nothing else to do. */
UM_INLINE void um_int8_prefetch_ending(const um_int8_product_args *args, const um_int8_operands *io,
                                       int64_t output) {
    if (io->column_scales)
        um_prefetch(io->column_scales + output);
    if (io->bias)
        um_prefetch(io->bias + output * (args->bias_dtype == UM_KERNEL_F32 ? 4 : 2));
}

enum { UM_INT8_OUTLIER_BATCH = 8 };

/* For one result. The outliers go in batches, so that their loads overlap. */
UM_INLINE void um_int8_end(const um_int8_product_args *args, const um_int8_operands *io,
                           int64_t token, int64_t output, int32_t sum) {
    if (args->dtype == UM_KERNEL_I32) {
        ((UM_GLOBAL int32_t *)io->out)[token * args->n + output] = sum;
        return;
    }
    const float scale = io->column_scales[output];
    float y = um_int8_rescaled(sum, io->row_scales[token], scale, um_int8_bias(args, io, output));
    bool goes_on = args->most_outliers > 0;
    for (int64_t first = 0; goes_on; first += UM_INT8_OUTLIER_BATCH) {
        int columns[UM_INT8_OUTLIER_BATCH];
        float inputs[UM_INT8_OUTLIER_BATCH], weights[UM_INT8_OUTLIER_BATCH];
        UM_UNROLL
        for (int i = 0; i < UM_INT8_OUTLIER_BATCH; i++)
            columns[i] = um_int8_outlier(args, io, first + i);
        if (columns[0] < 0)
            break;
        UM_UNROLL
        for (int i = 0; i < UM_INT8_OUTLIER_BATCH; i++) {
            const int column = columns[i] < 0 ? columns[0] : columns[i];
            inputs[i] = um_load(io->x, args->x_dtype, token * args->k + column);
            weights[i] = um_int8_weight(args, io, output, column, scale);
        }
        UM_UNROLL
        for (int i = 0; i < UM_INT8_OUTLIER_BATCH; i++) {
            goes_on = goes_on && columns[i] >= 0;
            y = goes_on ? um_fma(inputs[i], weights[i], y) : y;
        }
    }
    um_store(io->out, args->dtype, token * args->n + output, y);
}

#endif
