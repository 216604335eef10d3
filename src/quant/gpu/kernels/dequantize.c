/* Decodes 4-bit codes. A thread makes 16 bytes at a time, so that a wave's stores are whole
 * lines, and starts all its loads before it uses one. */
#include "kernel/floats.h"
#include "quant/gpu/kernels/packed.h"

enum { PIECES = UM_DEQUANTIZE_CHUNK_BYTES / UM_CODEC_THREADS / 16 };

UM_INLINE um_u32x4 decode_piece(int dtype, const UM_LDS float *table, uint32_t codes, float scale) {
    um_u32x4 piece;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        piece.at[i] = dtype == UM_KERNEL_F32
                          ? um_f32_bits(table[um_word_code(UM_KERNEL_NF4, codes, i)] * scale)
                          : um_pack(dtype, table[um_word_code(UM_KERNEL_NF4, codes, 2 * i)] * scale,
                                    table[um_word_code(UM_KERNEL_NF4, codes, 2 * i + 1)] * scale);
    return piece;
}

UM_INLINE void decode(const um_packed_view *packed, const um_packed_args *args, int dtype,
                      UM_LDS float *table, UM_GLOBAL uint8_t *out) {
    const int shift = dtype == UM_KERNEL_F32 ? 2 : 3; /* from pieces to values */
    const int64_t pieces = args->count >> shift;
    const int64_t first = (int64_t)um_block() * PIECES * UM_CODEC_THREADS + um_thread();
    const int left = (int)um_min64(pieces - first, (int64_t)PIECES * UM_CODEC_THREADS);
    uint32_t codes[PIECES] = {0};
    float scales[PIECES] = {0};
    if (pieces) {
        UM_UNROLL
        for (int p = 0; p < PIECES; p++) {
            /* Pieces past the end repeat the last, so that no branch parts the loads. */
            const int64_t piece = first + um_min(p * UM_CODEC_THREADS, left - 1);
            codes[p] = dtype == UM_KERNEL_F32 ? ((const UM_GLOBAL uint16_t *)packed->data)[piece]
                                              : ((const UM_GLOBAL uint32_t *)packed->data)[piece];
            scales[p] = um_absmax_at(packed, piece >> (args->block_shift - shift));
        }
    }
    um_fill_code_table(table, args->format);
    um_barrier();
    UM_UNROLL
    for (int p = 0; p < PIECES; p++)
        if (p * UM_CODEC_THREADS < left)
            ((UM_GLOBAL um_u32x4 *)out + first)[p * UM_CODEC_THREADS] =
                decode_piece(dtype, table, codes[p], scales[p]);

    const int64_t odd = (pieces << shift) + um_thread();
    if (um_block() == 0 && odd < args->count)
        um_store(out, dtype, odd,
                 table[um_code_at(packed, UM_KERNEL_NF4, odd)] *
                     um_absmax_at(packed, odd >> args->block_shift));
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
