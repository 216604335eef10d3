#include "quant/cpu/codec.h"

#include <stdatomic.h>

#include "core/threads.h"
#include "quant/exact_mean.h"
#include "quant/reference.h"

enum { RANGE_VALUES = 1 << 16, RANGE_SCALE_GROUPS = 8 };

typedef struct {
    const um_quantize_job *job;
    um_encode_blocks encode;
    float *scales;
    bool needs_mean;
    atomic_bool non_finite;
    _Atomic uint64_t sum_limbs[UM_SUM_LIMBS];
} encoding;

static void add_scales(encoding *all, int64_t first, int64_t end) {
    um_exact_sum sum = {{0}};
    for (int64_t block = first; block < end; block++)
        um_exact_add(&sum, um_f32_bits(all->scales[block]));
    for (int i = 0; i < UM_SUM_LIMBS; i++)
        if (sum.limb[i])
            atomic_fetch_add(&all->sum_limbs[i], sum.limb[i]);
}

static void encode_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    encoding *all = argument;
    const um_packed *packed = &all->job->packed;
    int64_t whole_end = um_min(end, packed->count / UM_GROUP * UM_GROUP >> packed->block_shift);
    if (all->job->is_stochastic) /* which the vector encoders are not */
        whole_end = first;
    bool non_finite = all->encode(all->job, first, whole_end, all->scales);
    if (um_format_is_microscaled(packed->format))
        for (int64_t block = whole_end; block < end; block++)
            non_finite |= !um_mx_quantize_block(all->job, block);
    else if (whole_end < end)
        all->scales[whole_end] = um_quantize_block(all->job, whole_end, &non_finite);
    if (non_finite)
        all->non_finite = true;
    if (all->needs_mean)
        add_scales(all, first, end);
}

static void nest_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const encoding *all = argument;
    for (int64_t group = first; group < end; group++)
        um_quantize_scale_group(all->job, all->scales, group);
}

static void store_mean(encoding *all) {
    const um_packed *packed = &all->job->packed;
    um_exact_sum sum;
    for (int i = 0; i < UM_SUM_LIMBS; i++)
        sum.limb[i] = all->sum_limbs[i];
    *(float *)um_buffer_pointer(packed->nested_offset) =
        um_bits_f32(um_exact_mean(sum, (uint64_t)packed->blocks));
}

um_status um_quantize_with(const um_job *job, um_encode_blocks encode) {
    const um_quantize_job *quantize = (const um_quantize_job *)job;
    const um_packed *packed = &quantize->packed;
    encoding all = {
        .job = quantize,
        .encode = encode,
        .scales = um_buffer_pointer(packed->nested ? job->workspace : packed->scales),
        .needs_mean = packed->nested && !quantize->offset_is_given,
    };
    int32_t threads = um_threads_for(job->call, packed->count, RANGE_VALUES);
    um_parallel_ranges(job->call, threads, packed->blocks, RANGE_VALUES >> packed->block_shift,
                       encode_range, &all);
    if (all.non_finite && quantize->non_finite.base)
        *(int32_t *)um_buffer_pointer(quantize->non_finite) = 1;
    if (all.needs_mean)
        store_mean(&all);
    if (packed->nested)
        um_parallel_ranges(job->call, threads, um_ceil_div(packed->blocks, UM_NESTED_BLOCK),
                           RANGE_SCALE_GROUPS, nest_range, &all);
    return UM_OK;
}

typedef struct {
    um_decoder decoder;
    um_decode_groups decode;
    void *out;
    int32_t dtype;
} decoding;

static void decode_range(void *argument, int32_t worker, int64_t first, int64_t end) {
    const decoding *all = argument;
    all->decode(&all->decoder, first, end, all->out, all->dtype);
}

um_status um_dequantize_with(const um_job *job, um_decode_groups decode) {
    const um_dequantize_job *dequantize = (const um_dequantize_job *)job;
    const um_packed *packed = &dequantize->packed;
    decoding all = {
        .decode = decode, .out = um_buffer_pointer(dequantize->out), .dtype = dequantize->dtype};
    um_decoder_init(&all.decoder, packed, false);
    int32_t threads = um_threads_for(job->call, packed->count, RANGE_VALUES);
    int64_t groups = packed->count / UM_GROUP;
    um_parallel_ranges(job->call, threads, groups, RANGE_VALUES / UM_GROUP, decode_range, &all);
    for (int64_t i = groups * UM_GROUP; i < packed->count; i++)
        um_store_float(all.out, all.dtype, i, um_packed_value(packed, i));
    return UM_OK;
}
