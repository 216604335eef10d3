/* Nests f32 scales, by the rule of quant/reference.c: one kernel sums them, and the next takes
 * their mean and encodes them. */
#include "kernel/reduce.h"
#include "quant/gpu/kernels/packed.h"

enum { VALUES = UM_NEST_CHUNK / UM_CODEC_THREADS, GROUP = 256, GROUP_THREADS = GROUP / VALUES };

/* Adds up the threads' columns of limbs, into the first. */
UM_INLINE void merge_limbs(UM_LDS um_nest_shared *shared) {
    const int limb = um_thread() / 16, first = um_thread() % 16;
    for (int step = 16; step; step /= 16) {
        um_barrier();
        if (limb >= UM_SUM_LIMBS || first >= step)
            continue;
        uint64_t sum = 0;
        UM_UNROLL
        for (int i = 0; i < 16; i++)
            sum += shared->limbs[limb][first + i * step];
        shared->limbs[limb][first] = sum;
    }
    um_barrier();
}

/* The threads of a group are neighbours, and so are the values that they load together. */
UM_INLINE int64_t index_of(int64_t chunk, int i) {
    const int thread = um_thread();
    return chunk * UM_NEST_CHUNK +
           (thread / GROUP_THREADS * GROUP + i * GROUP_THREADS + thread % GROUP_THREADS);
}

UM_INLINE void load_chunk(const UM_GLOBAL float *scales, int64_t count, int64_t chunk,
                          float *values) {
    UM_UNROLL
    for (int i = 0; i < VALUES; i++)
        values[i] = index_of(chunk, i) < count ? scales[index_of(chunk, i)] : 0.0f;
}

/* partial_sums is [limbs][blocks]. */
UM_KERNEL(UM_CODEC_THREADS, 4)
um_sum_scales(UM_BUFFER(const float, scales), UM_BUFFER(uint64_t, partial_sums),
              UM_ARGS(um_codec_args)) {
    UM_LDS um_nest_shared *shared = (UM_LDS um_nest_shared *)UM_GIVEN_SHARED;
    const int64_t count = UM_GIVEN_ARGS->packed.blocks;
    const int thread = um_thread();
    for (int limb = 0; limb < UM_SUM_LIMBS; limb++)
        shared->limbs[limb][thread] = 0;
    um_wait_for_inputs();
    for (int64_t chunk = um_block(); chunk * UM_NEST_CHUNK < count; chunk += um_blocks()) {
        float values[VALUES];
        load_chunk(UM_AT(scales), count, chunk, values);
        UM_UNROLL
        for (int i = 0; i < VALUES; i++) {
            um_exact_term term = um_exact_split(um_f32_bits(values[i]));
            shared->limbs[term.first][thread] += term.low;
            shared->limbs[term.first + 1][thread] += term.high;
        }
    }
    merge_limbs(shared);
    if (thread < UM_SUM_LIMBS)
        UM_AT(partial_sums)[thread * um_blocks() + um_block()] = shared->limbs[thread][0];
}

/* Every block works it out for itself, which is quicker than another launch. */
UM_INLINE float mean_scale(const UM_GLOBAL uint64_t *partial_sums, const um_codec_args *args,
                           UM_LDS um_nest_shared *shared) {
    const int thread = um_thread();
    um_exact_sum sum;
    UM_UNROLL
    for (int limb = 0; limb < UM_SUM_LIMBS; limb++)
        sum.limb[limb] =
            thread < args->partial_sums ? partial_sums[limb * args->partial_sums + thread] : 0;
    UM_UNROLL
    for (int limb = 0; limb < UM_SUM_LIMBS; limb++)
        shared->limbs[limb][thread] = sum.limb[limb];
    merge_limbs(shared);
    if (thread == 0) {
        UM_UNROLL
        for (int limb = 0; limb < UM_SUM_LIMBS; limb++)
            sum.limb[limb] = shared->limbs[limb][0];
        shared->offset = um_bits_f32(um_exact_mean(sum, (uint64_t)args->packed.blocks));
    }
    um_barrier();
    return shared->offset;
}

UM_INLINE uint8_t encode(const UM_LDS float *cuts, float value) {
    int code = 0;
    UM_UNROLL
    for (int step = 128; step; step /= 2)
        code += cuts[code + step - 1] < value ? step : 0;
    return (uint8_t)(code + (code & 1 && code < 255 && cuts[code] == value));
}

UM_KERNEL(UM_CODEC_THREADS, 4)
um_nest_scales(UM_BUFFER(const float, scales), UM_BUFFER(const uint64_t, partial_sums),
               UM_BUFFER(float, offset), UM_BUFFER(const float, map), UM_BUFFER(uint8_t, codes),
               UM_BUFFER(float, nested_scales), UM_ARGS(um_codec_args)) {
    UM_LDS um_nest_shared *shared = (UM_LDS um_nest_shared *)UM_GIVEN_SHARED;
    const um_codec_args *args = UM_GIVEN_ARGS;
    const int64_t count = args->packed.blocks;
    const uint32_t thread = (uint32_t)um_thread();
    float values[VALUES];
    um_wait_for_inputs();
    load_chunk(UM_AT(scales), count, um_block(), values);
    if (thread < 255)
        shared->cuts[thread] =
            (um_nested_value(UM_AT(map), thread) + um_nested_value(UM_AT(map), thread + 1)) * 0.5f;
    const float mean =
        args->partial_sums ? mean_scale(UM_AT(partial_sums), args, shared) : *UM_AT(offset);
    if (args->partial_sums && um_block() == 0 && thread == 0)
        *UM_AT(offset) = mean;
    um_barrier();

    for (int64_t chunk = um_block(); chunk * UM_NEST_CHUNK < count; chunk += um_blocks()) {
        float scale = UM_NO_SCALE;
        UM_UNROLL
        for (int i = 0; i < VALUES; i++) {
            values[i] = index_of(chunk, i) < count ? values[i] - mean : 0.0f;
            scale = um_fmax(scale, um_fabs(values[i]));
        }
        scale = um_flush(um_group_max(scale, GROUP_THREADS, shared->scratch));
        if (thread % GROUP_THREADS == 0 && index_of(chunk, 0) < count)
            UM_AT(nested_scales)[index_of(chunk, 0) / GROUP] = scale;
        const float reciprocal = um_reciprocal(scale);
        uint8_t found[VALUES];
        UM_UNROLL
        for (int i = 0; i < VALUES; i++)
            found[i] = encode(shared->cuts, um_multiply_flushed(values[i], reciprocal));
        UM_UNROLL
        for (int i = 0; i < VALUES; i++)
            if (index_of(chunk, i) < count)
                UM_AT(codes)[index_of(chunk, i)] = found[i];
        load_chunk(UM_AT(scales), count, chunk + um_blocks(), values);
    }
}
