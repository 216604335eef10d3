/* A row of each codec, over the vectors of the ISA whose header came first. */
#ifndef UM_INT8_CPU_CODEC_BODY_H
#define UM_INT8_CPU_CODEC_BODY_H

#include "core/simd/types.h"
#include "int8/cpu/kernels.h"

enum { INFINITY_BITS = 0x7f800000 };

/* Magnitudes are in the order of their bits, with NaNs above all. */
UM_INLINE um_ivec magnitudes(um_vec values) { return (um_ivec)values & INT32_MAX; }

UM_INLINE um_ivec are_outliers(um_vec values, int32_t least_bits) {
    return (magnitudes(values) >= least_bits) & (magnitudes(values) <= INFINITY_BITS);
}

/* Rows on other threads may mark the same column. */
static void mark_columns(const um_int8_codec_job *job, int64_t first, const um_ivec *outliers) {
    int64_t *marks = um_buffer_pointer(job->outlier_columns);
    for (int i = 0; i < UM_LANES; i++)
        if ((*outliers)[i])
            __atomic_store_n(&marks[first + i], 1, __ATOMIC_RELAXED);
}

UM_INLINE float largest_inlier(const um_int8_codec_job *job, int32_t dtype, int64_t row,
                               int32_t least_bits) {
    const void *values = um_buffer_pointer(job->values);
    const int64_t k = job->columns;
    um_ivec largest = {0};
    for (int64_t i = 0; i < k; i += UM_LANES)
        largest =
            um_vec_max(largest, magnitudes(um_vec_load_some(values, dtype, row * k + i, k - i)));
    if (um_vec_largest(largest) < least_bits)
        return um_bits_f32((uint32_t)um_vec_largest(largest));
    largest = (um_ivec){0};
    for (int64_t i = 0; i < k; i += UM_LANES) {
        const um_vec some = um_vec_load_some(values, dtype, row * k + i, k - i);
        const um_ivec outliers = are_outliers(some, least_bits);
        largest = um_vec_max(largest, magnitudes(some) & ~outliers);
        if (job->lists_outliers && um_vec_largest(outliers & 1))
            mark_columns(job, i, &outliers);
    }
    return um_bits_f32((uint32_t)um_vec_largest(largest));
}

UM_INLINE void encode_group(const void *values, int32_t dtype, int64_t first, int64_t count,
                            float factor, int32_t least_bits, uint8_t *out) {
    const float rounder = 0x1.8p23f; /* its last bit is worth 1, so a sum's low byte is the code */
    um_ivec codes[UM_GROUP_VECTORS];
    UM_UNROLL
    for (int v = 0, i = 0; v < UM_GROUP_VECTORS; v++, i += UM_LANES) {
        const um_vec some = um_vec_load_some(values, dtype, first + i, count - i);
        codes[v] = (um_ivec)(some * factor + rounder) & 0xff & (magnitudes(some) < least_bits);
    }
    um_vec_store_bytes(out, codes);
}

UM_INLINE void quantize_row(const um_int8_codec_job *job, int32_t dtype, int64_t row) {
    const int32_t least_bits =
        job->threshold > 0 ? (int32_t)um_f32_bits(job->threshold) : INT32_MAX;
    const float scale = largest_inlier(job, dtype, row, least_bits), factor = um_int8_factor(scale);
    const void *values = um_buffer_pointer(job->values);
    uint8_t *codes = um_buffer_pointer(job->codes);
    ((float *)um_buffer_pointer(job->scales))[row] = scale;
    int64_t i = row * job->columns;
    const int64_t end = i + job->columns;
    for (; factor != 0 && i + UM_GROUP <= end; i += UM_GROUP)
        encode_group(values, dtype, i, UM_GROUP, factor, least_bits, codes + i);
    if (i < end && factor == 0) {
        memset(codes + i, 0, (size_t)(end - i));
    } else if (i < end) {
        uint8_t last[UM_GROUP];
        encode_group(values, dtype, i, end - i, factor, least_bits, last);
        memcpy(codes + i, last, (size_t)(end - i));
    }
}

static void store_floats(void *out, int32_t dtype, int64_t first, int64_t count,
                         const float *from) {
    for (int64_t i = 0; i < count; i += UM_LANES)
        um_vec_store_some(out, dtype, first + i, count - i, um_vec_load(from + i));
}

static void dequantize_row(const um_int8_codec_job *job, int64_t row) {
    enum { RUN = 256 };
    const int8_t *codes = um_buffer_pointer(job->codes);
    const float scale = ((const float *)um_buffer_pointer(job->scales))[row];
    float values[RUN] = {0};
    for (int64_t first = row * job->columns, end = first + job->columns; first < end;
         first += RUN) {
        const int64_t count = um_min(RUN, end - first);
        for (int64_t i = 0; i < count; i++)
            values[i] = um_int8_decode(codes[first + i], scale);
        store_floats(um_buffer_pointer(job->values), job->dtype, first, count, values);
    }
}

/* The columns of a block of the result. Those past `count` are 0. */
typedef struct {
    int64_t first, count;
    float scales[UM_INT8_BLOCK_COLUMNS], bias[UM_INT8_BLOCK_COLUMNS];
} block_columns;

static void load_columns(const um_int8_ending *ending, int64_t first, int64_t n,
                         block_columns *out) {
    out->first = first;
    out->count = um_min(UM_INT8_BLOCK_COLUMNS, n - first);
    const int64_t biases = ending->bias.base ? out->count : 0;
    for (int64_t i = 0; i < UM_INT8_BLOCK_COLUMNS; i += UM_LANES) {
        um_vec_store(out->scales + i, um_vec_load_some(um_buffer_pointer(ending->column_scales),
                                                       UM_F32, first + i, out->count - i));
        um_vec_store(out->bias + i, um_vec_load_some(um_buffer_pointer(ending->bias),
                                                     ending->bias_dtype, first + i, biases - i));
    }
}

UM_INLINE void rescale_run(const um_int8_ending *ending, const block_columns *columns, int64_t row,
                           const int32_t *sums, float *restrict y) {
    const float scale = ((const float *)um_buffer_pointer(ending->row_scales))[row];
    for (int64_t i = 0; i < columns->count; i++)
        y[i] = um_int8_rescaled(sums[i], scale, columns->scales[i], columns->bias[i]);
}

static void rescale_row(const um_int8_codec_job *job, int64_t row) {
    const int32_t *sums = um_buffer_pointer(job->sums);
    float y[UM_INT8_BLOCK_COLUMNS] = {0};
    for (int64_t first = 0; first < job->columns; first += UM_INT8_BLOCK_COLUMNS) {
        const int64_t at = row * job->columns + first;
        block_columns columns;
        load_columns(&job->ending, first, job->columns, &columns);
        rescale_run(&job->ending, &columns, row, sums + at, y);
        store_floats(um_buffer_pointer(job->ending.out), job->ending.dtype, at, columns.count, y);
    }
}

static void convert_row(const um_int8_codec_job *job, int64_t row) {
    if (job->step == UM_INT8_DEQUANTIZE)
        dequantize_row(job, row);
    else if (job->step == UM_INT8_RESCALE)
        rescale_row(job, row);
    else if (job->dtype == UM_F32)
        quantize_row(job, UM_F32, row);
    else if (job->dtype == UM_F16)
        quantize_row(job, UM_F16, row);
    else
        quantize_row(job, UM_BF16, row);
}

#endif
