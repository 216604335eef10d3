/* Nests f32 scales, by the rule of quant/reference.c: one kernel sums them, and the next takes
 * their mean and encodes them. */
#include "kernel/reduce.h"
#include "quant/gpu/kernels/packed.h"

enum { VALUES = UM_NEST_CHUNK / UM_CODEC_THREADS, GROUP = 256, GROUP_THREADS = GROUP / VALUES };

/* Sums are merged by 16 threads to a limb, and then by one. */
enum { MERGERS = 16, SUM_CHUNKS = 4 };

UM_INLINE uint64_t finish_merge(UM_LDS uint64_t (*merged)[MERGERS + 1], uint64_t own) {
    const int thread = um_thread();
    if (thread < UM_SUM_LIMBS * MERGERS)
        merged[thread / MERGERS][thread % MERGERS] = own;
    um_barrier();
    uint64_t sum = 0;
    if (thread < UM_SUM_LIMBS) {
        UM_UNROLL
        for (int i = 0; i < MERGERS; i++)
            sum += merged[thread][i];
    }
    return sum;
}

/* A thread's values in a chunk: GROUP_THREADS apart, so that a group's loads are neighbours. */
typedef struct {
    int64_t first;
    int left; /* scales from the first on, up to a chunk */
} share;

UM_INLINE share share_of(int64_t count, int64_t chunk) {
    const uint32_t thread = (uint32_t)um_thread();
    share own;
    own.first = chunk * UM_NEST_CHUNK + (thread / GROUP_THREADS * GROUP + thread % GROUP_THREADS);
    own.left = (int)um_min64(count - own.first, UM_NEST_CHUNK);
    return own;
}

UM_INLINE bool has_value(share own, int i) { return i * GROUP_THREADS < own.left; }

UM_INLINE void load_share(const UM_GLOBAL float *scales, share own, float *values) {
    UM_UNROLL
    for (int i = 0; i < VALUES; i++)
        values[i] = has_value(own, i) ? (scales + own.first)[i * GROUP_THREADS] : 0.0f;
}

/* partial_sums is [limbs][blocks]. */
UM_KERNEL(UM_CODEC_THREADS, 4)
um_sum_scales(UM_BUFFER(const float, scales), UM_BUFFER(uint64_t, partial_sums),
              UM_ARGS(um_codec_args)) {
    UM_LDS um_sum_shared *shared = (UM_LDS um_sum_shared *)UM_GIVEN_SHARED;
    const int64_t count = UM_GIVEN_ARGS->packed.blocks;
    const int thread = um_thread();
    for (int limb = 0; limb < UM_SUM_LIMBS; limb++)
        shared->limbs[limb][thread] = 0;
    um_wait_for_inputs();
    /* Several chunks at a time, since there are too few blocks to hide the wait for one. */
    for (int64_t chunk = um_block(); chunk * UM_NEST_CHUNK < count;
         chunk += (int64_t)SUM_CHUNKS * um_blocks()) {
        float values[SUM_CHUNKS * VALUES];
        UM_UNROLL
        for (int i = 0; i < SUM_CHUNKS; i++)
            load_share(UM_AT(scales), share_of(count, chunk + (int64_t)i * um_blocks()),
                       values + i * VALUES);
        UM_UNROLL
        for (int i = 0; i < SUM_CHUNKS * VALUES; i++) {
            um_exact_term term = um_exact_split(um_f32_bits(values[i]));
            shared->limbs[term.first][thread] += term.low;
            shared->limbs[term.first + 1][thread] += term.high;
        }
    }
    um_barrier();
    uint64_t sum = 0;
    if (thread < UM_SUM_LIMBS * MERGERS) {
        UM_UNROLL
        for (int i = 0; i < UM_CODEC_THREADS; i += MERGERS)
            sum += shared->limbs[thread / MERGERS][thread % MERGERS + i];
    }
    sum = finish_merge(shared->merged, sum);
    if (thread < UM_SUM_LIMBS)
        UM_AT(partial_sums)[thread * um_blocks() + um_block()] = sum;
}

/* Every block works it out for itself, which is quicker than another launch. */
UM_INLINE float mean_scale(const UM_GLOBAL uint64_t *partial_sums, const um_codec_args *args,
                           UM_LDS um_nest_shared *shared) {
    const int thread = um_thread(),
              left = thread < UM_SUM_LIMBS * MERGERS ? args->partial_sums - thread % MERGERS : 0;
    const int first = thread / MERGERS * args->partial_sums + thread % MERGERS;
    uint64_t own = 0;
    UM_UNROLL
    for (int i = 0; i < UM_NEST_MAX_SUMS; i += MERGERS)
        own += i < left ? (partial_sums + first)[i] : 0;
    own = finish_merge(shared->merged, own);
    if (thread < UM_SUM_LIMBS)
        shared->merged[thread][0] = own;
    um_barrier();
    if (thread == 0) {
        um_exact_sum sum;
        UM_UNROLL
        for (int limb = 0; limb < UM_SUM_LIMBS; limb++)
            sum.limb[limb] = shared->merged[limb][0];
        shared->offset = um_bits_f32(um_exact_mean(sum, (uint64_t)args->packed.blocks));
    }
    um_barrier();
    return shared->offset;
}

/* The cuts that a step of the search can reach are a power of two apart, so a pad after each 32
 * keeps them in different banks. */
UM_INLINE uint32_t cut_place(uint32_t cut) { return cut + cut / 32; }

UM_INLINE uint8_t encode(const UM_LDS float *cuts, float value) {
    uint32_t place = 0;
    UM_UNROLL
    for (uint32_t step = 128; step; step /= 2)
        place += cuts[place + cut_place(step - 1)] < value ? cut_place(step) : 0;
    const uint32_t code = place - place / 33;
    return (uint8_t)(code + (code & (cuts[place] == value)));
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
    load_share(UM_AT(scales), share_of(count, um_block()), values);
    shared->cuts[cut_place(thread)] =
        thread == 255
            ? um_bits_f32(0x7fc00000) /* NaN: no tie */
            : (um_nested_value(UM_AT(map), thread) + um_nested_value(UM_AT(map), thread + 1)) *
                  0.5f;
    const float mean =
        args->partial_sums ? mean_scale(UM_AT(partial_sums), args, shared) : *UM_AT(offset);
    if (args->partial_sums && um_block() == 0 && thread == 0)
        *UM_AT(offset) = mean;
    um_barrier();

    for (int64_t chunk = um_block(); chunk * UM_NEST_CHUNK < count; chunk += um_blocks()) {
        const share own = share_of(count, chunk);
        float scale = UM_NO_SCALE;
        UM_UNROLL
        for (int i = 0; i < VALUES; i++) {
            values[i] = has_value(own, i) ? values[i] - mean : 0.0f;
            scale = um_fmax(scale, um_fabs(values[i]));
        }
        scale = um_flush(um_group_max(scale, GROUP_THREADS, shared->scratch));
        if (thread % GROUP_THREADS == 0 && has_value(own, 0))
            UM_AT(nested_scales)[own.first >> 8] = scale;
        const float reciprocal = um_reciprocal(scale);
        uint8_t found[VALUES];
        UM_UNROLL
        for (int i = 0; i < VALUES; i++)
            found[i] = encode(shared->cuts, um_multiply_flushed(values[i], reciprocal));
        UM_UNROLL
        for (int i = 0; i < VALUES; i++)
            if (has_value(own, i))
                (UM_AT(codes) + own.first)[i * GROUP_THREADS] = found[i];
        load_share(UM_AT(scales), share_of(count, chunk + um_blocks()), values);
    }
}
