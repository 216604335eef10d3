/* 8-bit blockwise quantisation with any map, by the rule of quant/reference.c. */
#include "quant/gpu/kernels/blockwise.h"

enum { VALUES = UM_BLOCKWISE_CHUNK / UM_MAP_THREADS, RUNS = VALUES / 8 };

/* With a constant dtype no branch parts the loads. OpenCL would be slow to compile the copies. */
UM_INLINE void load_runs(const UM_GLOBAL uint8_t *source, int dtype, int64_t first, int left,
                         float *values) {
    UM_UNROLL
    for (int i = 0; i < VALUES; i += 8)
        um_load_run(source, dtype, first + i, left - i, values + i);
}

UM_KERNEL(UM_MAP_THREADS, UM_MAP_RESIDENT)
um_encode_blockwise(UM_BUFFER(const uint8_t, source), UM_BUFFER(const float, map),
                    UM_BUFFER(uint8_t, codes), UM_BUFFER(float, scales),
                    UM_BUFFER(int32_t, non_finite), UM_ARGS(um_blockwise_args)) {
    UM_LDS um_blockwise_shared *shared = (UM_LDS um_blockwise_shared *)UM_GIVEN_SHARED;
    const um_blockwise_args *args = UM_GIVEN_ARGS;
    const int width = (1 << args->block_shift) / VALUES;
    um_wait_for_inputs();
    const bool two_sided = UM_AT(map)[0] < 0;
    const bool has_cells =
        um_encoder_init(&shared->encoder, UM_AT(map), two_sided, false, shared->scratch);
    float zero_if_finite = 0;
    for (int64_t chunk = um_block(); chunk * UM_BLOCKWISE_CHUNK < args->count;
         chunk += um_blocks()) {
        const int64_t first = chunk * UM_BLOCKWISE_CHUNK + (int64_t)um_thread() * VALUES;
        const int left = (int)um_min64(args->count - first, VALUES);
        float values[VALUES];
        if (left < VALUES || !UM_COPIES_BARRIERS)
            load_runs(UM_AT(source), args->dtype, first, left, values);
        else if (args->dtype == UM_KERNEL_F32)
            load_runs(UM_AT(source), UM_KERNEL_F32, first, VALUES, values);
        else if (args->dtype == UM_KERNEL_F16)
            load_runs(UM_AT(source), UM_KERNEL_F16, first, VALUES, values);
        else
            load_runs(UM_AT(source), UM_KERNEL_BF16, first, VALUES, values);
        UM_UNROLL
        for (int i = 0; i < VALUES; i++)
            zero_if_finite = um_fma(values[i], 0.0f, zero_if_finite);
        const float scale = um_scale_of_block(values, VALUES, width, shared->scratch);
        if (!(um_thread() & (width - 1)) && left > 0)
            UM_AT(scales)[first >> args->block_shift] = scale;
        const float reciprocal = um_reciprocal(scale);
        UM_UNROLL
        for (int i = 0; i < VALUES; i += 8)
            um_store_codes(
                UM_AT(codes), first + i, left - i,
                um_encode_run(&shared->encoder, two_sided, has_cells, values + i, reciprocal));
    }
    if (zero_if_finite != 0 && UM_AT(non_finite))
        *UM_AT(non_finite) = 1;
}

UM_KERNEL(UM_MAP_THREADS, UM_MAP_RESIDENT)
um_decode_blockwise(UM_BUFFER(const uint8_t, codes), UM_BUFFER(const float, scales),
                    UM_BUFFER(const float, map), UM_BUFFER(uint8_t, out),
                    UM_ARGS(um_blockwise_args)) {
    UM_LDS float *table = (UM_LDS float *)UM_GIVEN_SHARED;
    const um_blockwise_args *args = UM_GIVEN_ARGS;
    const int64_t first = (int64_t)um_block() * UM_BLOCKWISE_CHUNK + (int64_t)um_thread() * 8;
    const int left = (int)um_min64(args->count - first, UM_BLOCKWISE_CHUNK);
    um_u32x2 words[RUNS];
    float run_scales[RUNS];
    um_wait_for_inputs();
    UM_UNROLL
    for (int run = 0; run < RUNS; run++) {
        const int at = run * UM_MAP_THREADS * 8;
        words[run] = um_load_codes(UM_AT(codes), first + at, left - at);
        run_scales[run] = at < left ? UM_AT(scales)[(first + at) >> args->block_shift] : 0.0f;
    }
    table[um_thread()] = UM_AT(map)[um_thread()];
    um_barrier();
    UM_UNROLL
    for (int run = 0; run < RUNS; run++) {
        const int at = run * UM_MAP_THREADS * 8;
        float values[8];
        um_decode_run(table, words[run], run_scales[run], values);
        um_store_run(UM_AT(out), args->dtype, first + at, left - at, values);
    }
}
