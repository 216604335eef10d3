/* Decodes 4-bit codes. A thread makes 16 bytes at a time, so that a wave's stores are whole
 * lines, and starts all its loads before it uses one. */
#include "kernel/floats.h"
#include "quant/gpu/kernels/packed.h"

enum { PIECES = UM_DEQUANTIZE_CHUNK_BYTES / UM_CODEC_THREADS / 16 };

UM_INLINE void decode_chunk(const um_packed_view *packed, int block_shift, int dtype, int64_t first,
                            UM_LDS float *table, int format, UM_GLOBAL uint8_t *out) {
    const int values = dtype == UM_KERNEL_F32 ? 4 : 8;
    uint32_t codes[PIECES];
    float scales[PIECES];
    first += (int64_t)um_thread() * values;
    UM_UNROLL
    for (int p = 0; p < PIECES; p++) {
        int64_t index = first + (int64_t)p * UM_CODEC_THREADS * values;
        codes[p] = values == 4 ? ((const UM_GLOBAL uint16_t *)packed->data)[index >> 2]
                               : ((const UM_GLOBAL uint32_t *)packed->data)[index >> 3];
        scales[p] = um_scale_at(packed, index >> block_shift);
    }
    um_fill_code_table(table, format);
    um_barrier();
    UM_UNROLL
    for (int p = 0; p < PIECES; p++) {
        um_u32x4 piece;
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            piece.at[i] = values == 4
                              ? um_f32_bits(table[um_word_code(codes[p], i)] * scales[p])
                              : um_pack(dtype, table[um_word_code(codes[p], 2 * i)] * scales[p],
                                        table[um_word_code(codes[p], 2 * i + 1)] * scales[p]);
        ((UM_GLOBAL um_u32x4 *)(out + first * (16 / values)))[p * UM_CODEC_THREADS] = piece;
    }
}

UM_INLINE void decode(const um_packed_view *packed, const um_packed_args *args, int dtype,
                      UM_LDS float *table, UM_GLOBAL uint8_t *out) {
    const int chunk = UM_DEQUANTIZE_CHUNK_BYTES / (dtype == UM_KERNEL_F32 ? 4 : 2);
    int64_t first = (int64_t)um_block() * chunk;
    if (first + chunk <= args->count) {
        decode_chunk(packed, args->block_shift, dtype, first, table, args->format, out);
        return;
    }
    for (int64_t i = first + um_thread(); i < args->count; i += UM_CODEC_THREADS)
        um_store(out, dtype, i,
                 um_code_value(args->format, um_code_at(packed, i)) *
                     um_scale_at(packed, i >> args->block_shift));
}

UM_KERNEL(UM_CODEC_THREADS, 6)
um_dequantize_q4(UM_PACKED_BUFFERS, UM_BUFFER(uint8_t, out), UM_ARGS(um_codec_args)) {
    const um_codec_args *args = UM_GIVEN_ARGS;
    const um_packed_view packed = UM_PACKED_VIEW;
    UM_LDS float *table = (UM_LDS float *)UM_GIVEN_SHARED;
    um_wait_for_inputs();
    if (args->dtype == UM_KERNEL_F32)
        decode(&packed, &args->packed, UM_KERNEL_F32, table, UM_AT(out));
    else if (args->dtype == UM_KERNEL_F16)
        decode(&packed, &args->packed, UM_KERNEL_F16, table, UM_AT(out));
    else
        decode(&packed, &args->packed, UM_KERNEL_BF16, table, UM_AT(out));
}
