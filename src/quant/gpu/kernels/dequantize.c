/* Decodes every format. A thread makes 16 bytes at a time, so that a wave's stores are whole
 * lines, and starts all its loads before it uses one. */
#include "kernel/float4.h"
#include "kernel/floats.h"
#include "quant/gpu/kernels/packed.h"

enum { PIECES = UM_DEQUANTIZE_CHUNK_BYTES / UM_CODEC_THREADS / 16 };

/* From pieces to values. */
UM_INLINE int piece_shift(int dtype) { return dtype == UM_KERNEL_F32 ? 2 : 3; }

/* A thread's pieces lie a block of threads apart. */
typedef struct {
    int64_t first;
    int left; /* pieces from the first on, up to a chunk */
} share;

UM_INLINE share share_of(int64_t pieces) {
    share own;
    own.first = (int64_t)um_block() * PIECES * UM_CODEC_THREADS + um_thread();
    own.left = (int)um_min64(pieces - own.first, (int64_t)PIECES * UM_CODEC_THREADS);
    return own;
}

/* Pieces past the end repeat the last, so that no branch parts the loads. */
UM_INLINE int64_t piece_to_load(share own, int p) {
    return own.first + um_min(p * UM_CODEC_THREADS, own.left - 1);
}

UM_INLINE um_u32x2 load_codes(const UM_GLOBAL uint8_t *data, int piece_bytes, int64_t piece) {
    if (piece_bytes == 8)
        return ((const UM_GLOBAL um_u32x2 *)data)[piece];
    const um_u32x2 codes = {{piece_bytes == 2 ? ((const UM_GLOBAL uint16_t *)data)[piece]
                                              : ((const UM_GLOBAL uint32_t *)data)[piece],
                             0}};
    return codes;
}

/* `kind` and `format` are as for um_decode4. */
UM_INLINE um_u32x4 decode_piece(int kind, int format, int dtype, const UM_LDS float *table,
                                um_u32x2 codes, um_scale_factors scale) {
    float values[8];
    UM_UNROLL
    for (int i = 0; i < 1 << piece_shift(dtype); i += 4)
        um_decode4(kind, format, table, codes.at, i, values + i);
    UM_UNROLL
    for (int i = 0; i < 1 << piece_shift(dtype); i++)
        values[i] = values[i] * scale.first * scale.second;
    um_u32x4 piece;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        piece.at[i] = dtype == UM_KERNEL_F32 ? um_f32_bits(values[i])
                                             : um_pack(dtype, values[2 * i], values[2 * i + 1]);
    return piece;
}

UM_INLINE void decode(const um_packed_view *packed, const um_packed_args *args, int dtype,
                      UM_LDS float *table, UM_GLOBAL uint8_t *out) {
    const int shift = piece_shift(dtype);
    const int64_t pieces = args->count >> shift;
    const share own = share_of(pieces);
    um_u32x2 codes[PIECES] = {{{0}}};
    float scales[PIECES] = {0};
    if (pieces) {
        UM_UNROLL
        for (int p = 0; p < PIECES; p++) {
            const int64_t piece = piece_to_load(own, p);
            codes[p] = load_codes(packed->data, 1 << (shift - 1), piece);
            scales[p] = um_absmax_at(packed, piece >> (args->block_shift - shift));
        }
    }
    um_fill_code_table(table, args->format);
    um_barrier();
    UM_UNROLL
    for (int p = 0; p < PIECES; p++) {
        const um_scale_factors scale = {1.0f, scales[p]};
        if (p * UM_CODEC_THREADS < own.left)
            ((UM_GLOBAL um_u32x4 *)out + own.first)[p * UM_CODEC_THREADS] =
                decode_piece(UM_KERNEL_NF4, args->format, dtype, table, codes[p], scale);
    }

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

UM_INLINE void load_share(const UM_GLOBAL uint8_t *data, int piece_bytes, share own,
                          um_u32x2 *codes) {
    UM_UNROLL
    for (int p = 0; p < PIECES; p++)
        codes[p] = load_codes(data, piece_bytes, piece_to_load(own, p));
}

/* The least MX scale is subnormal, so it comes in two factors that no device flushes. */
UM_INLINE um_scale_factors factors_of(int format, uint32_t code, float tensor_scale) {
    const bool least = format != UM_KERNEL_NVFP4 && code == 0;
    const um_scale_factors factors = {um_fp8_factor(format) * (least ? 0.5f : 1.0f),
                                      um_microscale(format, least ? 1 : code, tensor_scale)};
    return factors;
}

/* Several pieces have one scale, so it is found and decoded once, into shared memory. */
UM_INLINE void stage_scales(const um_packed_view *packed, const um_packed_args *args,
                            int chunk_blocks, UM_LDS um_scale_factors *scales) {
    enum { THREAD_BLOCKS = UM_DEQUANTIZE_CHUNK_BLOCKS / UM_CODEC_THREADS };
    const int64_t first = (int64_t)um_block() * chunk_blocks + um_thread();
    const int left = (int)um_min64(args->blocks - first, chunk_blocks - um_thread());
    const float tensor_scale = um_tensor_scale(packed);
    uint32_t codes[THREAD_BLOCKS] = {0};
    UM_UNROLL
    for (int i = 0; i < THREAD_BLOCKS; i++)
        if (i * UM_CODEC_THREADS < left)
            codes[i] =
                packed->scales[um_scale_place(&args->grid, first + (int64_t)i * UM_CODEC_THREADS)];
    UM_UNROLL
    for (int i = 0; i < THREAD_BLOCKS; i++)
        if (i * UM_CODEC_THREADS < left)
            scales[i * UM_CODEC_THREADS + um_thread()] =
                factors_of(args->format, codes[i], tensor_scale);
}

UM_INLINE void decode_share(const um_packed_args *args, int kind, int dtype, share own,
                            const um_u32x2 *codes, const UM_LDS um_dequantize_mx_shared *shared,
                            UM_GLOBAL uint8_t *out) {
    const int shift = args->block_shift - piece_shift(dtype);
    UM_UNROLL
    for (int p = 0; p < PIECES; p++)
        if (p * UM_CODEC_THREADS < own.left)
            ((UM_GLOBAL um_u32x4 *)out + own.first)[p * UM_CODEC_THREADS] =
                decode_piece(kind, args->format, dtype, shared->table, codes[p],
                             shared->scales[(p * UM_CODEC_THREADS + um_thread()) >> shift]);
}

UM_INLINE void decode_share_of_dtype(const um_codec_args *args, int kind, share own,
                                     const um_u32x2 *codes,
                                     const UM_LDS um_dequantize_mx_shared *shared,
                                     UM_GLOBAL uint8_t *out) {
    if (args->dtype == UM_KERNEL_F32)
        decode_share(&args->packed, kind, UM_KERNEL_F32, own, codes, shared, out);
    else if (args->dtype == UM_KERNEL_F16)
        decode_share(&args->packed, kind, UM_KERNEL_F16, own, codes, shared, out);
    else
        decode_share(&args->packed, kind, UM_KERNEL_BF16, own, codes, shared, out);
}

/* For the microscaled formats, whose values are always a whole number of pieces. */
UM_KERNEL(UM_CODEC_THREADS, 6)
um_dequantize_mx(UM_PACKED_BUFFERS, UM_BUFFER(uint8_t, out), UM_ARGS(um_codec_args)) {
    const um_codec_args *args = UM_GIVEN_ARGS;
    const um_packed_view packed = UM_PACKED_VIEW;
    UM_LDS um_dequantize_mx_shared *shared = (UM_LDS um_dequantize_mx_shared *)UM_GIVEN_SHARED;
    const int shift = piece_shift(args->dtype), bits = um_format_bits(args->packed.format);
    const share own = share_of(args->packed.count >> shift);
    um_u32x2 codes[PIECES];
    um_wait_for_inputs();
    if (bits << shift == 16)
        load_share(packed.data, 2, own, codes);
    else if (bits << shift == 32)
        load_share(packed.data, 4, own, codes);
    else
        load_share(packed.data, 8, own, codes);
    stage_scales(&packed, &args->packed,
                 PIECES * UM_CODEC_THREADS >> (args->packed.block_shift - shift), shared->scales);
    if (um_thread() < 16)
        shared->table[um_thread()] = um_unpack_float4((uint32_t)um_thread(), 0);
    um_barrier();
    if (bits == 4)
        decode_share_of_dtype(args, UM_KERNEL_MXFP4, own, codes, shared, UM_AT(out));
    else
        decode_share_of_dtype(args, UM_KERNEL_MXFP8_E4M3, own, codes, shared, UM_AT(out));
}
