#include "int8/reference.h"

static bool is_outlier(const um_int8_codec_job *job, float value) {
    return job->threshold > 0 && fabsf(value) >= job->threshold;
}

static float value_at(const um_int8_codec_job *job, int64_t row, int64_t column) {
    return um_load_float(um_buffer_pointer(job->values), job->dtype, row * job->columns + column);
}

static void quantize_row(const um_int8_codec_job *job, int64_t row) {
    int8_t *codes = um_buffer_pointer(job->codes);
    float *scales = um_buffer_pointer(job->scales);
    float scale = 0;
    for (int64_t column = 0; column < job->columns; column++) {
        const float magnitude = fabsf(value_at(job, row, column));
        if (!is_outlier(job, magnitude) && (magnitude > scale || isnan(magnitude)))
            scale = magnitude;
    }
    scales[row] = scale;
    const float factor = um_int8_factor(scale);
    for (int64_t column = 0; column < job->columns; column++) {
        const float value = value_at(job, row, column);
        codes[row * job->columns + column] =
            (int8_t)(factor == 0 || is_outlier(job, value) ? 0 : rintf(value * factor));
    }
}

static void list_outliers(const um_int8_codec_job *job) {
    int8_t *codes = um_buffer_pointer(job->codes);
    int64_t *list = um_buffer_pointer(job->outlier_columns), count = 0;
    for (int64_t column = 0; column < job->columns; column++) {
        bool holds_one = false;
        for (int64_t row = 0; row < job->rows; row++)
            holds_one |= is_outlier(job, value_at(job, row, column));
        if (!holds_one)
            continue;
        list[count++] = column;
        for (int64_t row = 0; row < job->rows; row++)
            codes[row * job->columns + column] = 0;
    }
    while (count < job->columns)
        list[count++] = -1;
}

static void dequantize_row(const um_int8_codec_job *job, int64_t row) {
    const int8_t *codes = um_buffer_pointer(job->codes);
    const float *scales = um_buffer_pointer(job->scales);
    for (int64_t i = row * job->columns; i < (row + 1) * job->columns; i++)
        um_store_float(um_buffer_pointer(job->values), job->dtype, i,
                       um_int8_decode(codes[i], scales[row]));
}

static float rescaled(const um_int8_ending *ending, int32_t sum, int64_t row, int64_t column) {
    const float *row_scales = um_buffer_pointer(ending->row_scales);
    const float *column_scales = um_buffer_pointer(ending->column_scales);
    const float bias = ending->bias.base ? um_load_float(um_buffer_pointer(ending->bias),
                                                         ending->bias_dtype, column)
                                         : 0;
    return um_int8_rescaled(sum, row_scales[row], column_scales[column], bias);
}

static void rescale_row(const um_int8_codec_job *job, int64_t row) {
    const int32_t *sums = um_buffer_pointer(job->sums);
    for (int64_t column = 0, i = row * job->columns; column < job->columns; column++, i++)
        um_store_float(um_buffer_pointer(job->ending.out), job->ending.dtype, i,
                       rescaled(&job->ending, sums[i], row, column));
}

um_status um_int8_codec_reference(const um_job *base) {
    const um_int8_codec_job *job = (const um_int8_codec_job *)base;
    for (int64_t row = 0; row < job->rows; row++)
        if (job->step == UM_INT8_QUANTIZE)
            quantize_row(job, row);
        else if (job->step == UM_INT8_DEQUANTIZE)
            dequantize_row(job, row);
        else
            rescale_row(job, row);
    if (job->lists_outliers)
        list_outliers(job);
    return UM_OK;
}

int64_t um_int8_outlier_count(const um_int8_linear_job *job) {
    const int64_t *list = um_buffer_pointer(job->outlier_columns);
    int64_t count = 0;
    while (count < job->most_outliers && list[count] >= 0 && list[count] < job->k)
        count++;
    return count;
}

static int32_t sum_at(const um_int8_linear_job *job, int64_t row, int64_t column) {
    const int8_t *a = um_buffer_pointer(job->a), *b = um_buffer_pointer(job->b);
    uint32_t sum = 0;
    for (int64_t i = 0; i < job->k; i++)
        sum += (uint32_t)(a[row * job->k + i] * b[column * job->k + i]);
    return (int32_t)sum;
}

static float y_at(const um_int8_linear_job *job, int64_t outliers, int64_t row, int64_t column) {
    const int64_t *list = um_buffer_pointer(job->outlier_columns);
    const int8_t *b = um_buffer_pointer(job->b);
    const float *scales = um_buffer_pointer(job->ending.column_scales);
    float y = rescaled(&job->ending, sum_at(job, row, column), row, column);
    for (int64_t i = 0; i < outliers; i++)
        y = um_fma(um_load_float(um_buffer_pointer(job->x), job->x_dtype, row * job->k + list[i]),
                   um_int8_decode(b[column * job->k + list[i]], scales[column]), y);
    return y;
}

um_status um_int8_linear_reference(const um_job *base) {
    const um_int8_linear_job *job = (const um_int8_linear_job *)base;
    const int64_t outliers = um_int8_outlier_count(job);
    void *out = um_buffer_pointer(job->ending.out);
    for (int64_t column = 0; column < job->n; column++)
        for (int64_t row = 0; row < job->m; row++)
            if (job->ending.dtype == UM_I32)
                ((int32_t *)out)[row * job->n + column] = sum_at(job, row, column);
            else
                um_store_float(out, job->ending.dtype, row * job->n + column,
                               y_at(job, outliers, row, column));
    return UM_OK;
}
