/* Casts to and from float4, and moves scales to and from the CDNA4 layout. */
#include "kernel/float4.h"
#include "kernel/floats.h"

#include "quant/gpu/kernels/convert_args.h"

UM_INLINE bool is_float4(int dtype) { return dtype >= UM_KERNEL_E2M1; }

/* Widening an f16 may lose the sign of a NaN, so signs are read as if from a bf16. */
UM_INLINE int sign_dtype(int dtype) { return dtype == UM_KERNEL_F16 ? UM_KERNEL_BF16 : dtype; }

UM_INLINE float with_sign(float size, float sign) {
    return um_bits_f32((um_f32_bits(size) & 0x7fffffffu) | (um_f32_bits(sign) & 0x80000000u));
}

UM_INLINE uint32_t read_code(const UM_GLOBAL uint8_t *source, int dtype, int64_t index) {
    if (is_float4(dtype))
        return um_load_float4(source, dtype, index);
    return um_round_float4(
        with_sign(um_load(source, dtype, index), um_load(source, sign_dtype(dtype), index)));
}

UM_INLINE uint32_t read_word(const UM_GLOBAL uint8_t *source, int dtype, int64_t index) {
    if (is_float4(dtype))
        return um_load8_float4(source, dtype, index);
    float values[8], signs[8];
    um_load8(source, dtype, index, values);
    um_load8(source, sign_dtype(dtype), index, signs);
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        values[i] = with_sign(values[i], signs[i]);
    return um_pack_float4(values);
}

/* Words past the end repeat the last, so that no branch parts the loads. */
UM_INLINE void read_words(const UM_GLOBAL uint8_t *source, int dtype, int64_t first, int left,
                          uint32_t *words) {
    UM_UNROLL
    for (int w = 0; w < UM_CAST_WORDS; w++)
        words[w] = read_word(source, dtype, (first + um_min(w * UM_CONVERT_THREADS, left - 1)) * 8);
}

UM_INLINE void write_word(UM_GLOBAL uint8_t *out, int dtype, int64_t index, uint32_t word) {
    if (is_float4(dtype)) {
        um_store8_float4(out, dtype, index, word);
        return;
    }
    float values[8];
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        values[i] = um_unpack_float4(word, i);
    um_store8(out, dtype, index, values);
}

/* The values after the last whole word. */
UM_INLINE void cast_tail(const UM_GLOBAL uint8_t *source, UM_GLOBAL uint8_t *out,
                         const um_cast_args *args) {
    const int count = (int)(args->count & 7);
    const int64_t first = args->count - count;
    uint32_t word = 0;
    UM_NO_UNROLL
    for (int i = 0; i < count; i++)
        word |= read_code(source, args->source_dtype, first + i) << 4 * i;
    if (is_float4(args->out_dtype)) {
        um_store_float4(out, args->out_dtype, first, word, count);
        return;
    }
    UM_NO_UNROLL
    for (int i = 0; i < count; i++)
        um_store(out, args->out_dtype, first + i, um_unpack_float4(word, i));
}

/* One side is always a float4, so every cast passes through words of codes. */
UM_KERNEL(UM_CONVERT_THREADS, 4)
um_cast_float4(UM_BUFFER(const uint8_t, source), UM_BUFFER(uint8_t, out), UM_ARGS(um_cast_args)) {
    const um_cast_args *args = UM_GIVEN_ARGS;
    const int64_t first = (int64_t)um_block() * (UM_CAST_CHUNK / 8) + um_thread();
    const int left = (int)um_min64((args->count >> 3) - first, UM_CAST_CHUNK / 8);
    um_wait_for_inputs();
    if (first == 0)
        cast_tail(UM_AT(source), UM_AT(out), args);
    if (left <= 0)
        return;
    uint32_t words[UM_CAST_WORDS];
    if (args->source_dtype == UM_KERNEL_F32)
        read_words(UM_AT(source), UM_KERNEL_F32, first, left, words);
    else if (args->source_dtype == UM_KERNEL_F16)
        read_words(UM_AT(source), UM_KERNEL_F16, first, left, words);
    else if (args->source_dtype == UM_KERNEL_BF16)
        read_words(UM_AT(source), UM_KERNEL_BF16, first, left, words);
    else if (args->source_dtype == UM_KERNEL_E2M1)
        read_words(UM_AT(source), UM_KERNEL_E2M1, first, left, words);
    else
        read_words(UM_AT(source), UM_KERNEL_E2M1_X2, first, left, words);
    UM_UNROLL
    for (int w = 0; w < UM_CAST_WORDS; w++)
        if (w * UM_CONVERT_THREADS < left)
            write_word(UM_AT(out), args->out_dtype, (first + (int64_t)w * UM_CONVERT_THREADS) * 8,
                       words[w]);
}

/* A thread has one word of the layout, which holds rows r and r + 16 of columns c and c + 4. A tile
 * of 32 rows by 8 columns is 64 words. */
UM_KERNEL(UM_CONVERT_THREADS, 4)
um_swizzle_cdna4(UM_BUFFER(uint8_t, plain), UM_BUFFER(uint32_t, swizzled),
                 UM_ARGS(um_swizzle_args)) {
    const um_swizzle_args *args = UM_GIVEN_ARGS;
    const int64_t rows = args->grid.rows, columns = args->grid.columns;
    const int64_t index = (int64_t)um_block() * UM_CONVERT_THREADS + um_thread();
    um_wait_for_inputs();
    if (index >= args->words)
        return;
    const int64_t band_tiles = um_scale_row_bytes(&args->grid) / UM_CDNA4_COLUMNS;
    const int64_t matrix_bands = (rows + UM_CDNA4_ROWS - 1) / UM_CDNA4_ROWS;
    const int64_t tile = index >> 6, band = tile / band_tiles, matrix = band / matrix_bands;
    const int64_t first_row = (band - matrix * matrix_bands) * UM_CDNA4_ROWS + (index & 15);
    const int64_t first_column = (tile - band * band_tiles) * UM_CDNA4_COLUMNS + (index >> 4 & 3);
    uint32_t word = args->undoes ? UM_AT(swizzled)[index] : 0;
    UM_UNROLL
    for (int byte = 0; byte < 4; byte++) {
        const int64_t row = first_row + (byte & 1 ? 16 : 0),
                      column = first_column + (byte & 2 ? 4 : 0);
        if (row >= rows || column >= columns)
            continue;
        UM_GLOBAL uint8_t *scale = UM_AT(plain) + (matrix * rows + row) * columns + column;
        if (args->undoes)
            *scale = (uint8_t)(word >> 8 * byte);
        else
            word |= (uint32_t)*scale << 8 * byte;
    }
    if (!args->undoes)
        UM_AT(swizzled)[index] = word;
}
