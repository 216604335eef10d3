/* Encodes to 4-bit codes, by the rule of quant/reference.c.
 *
 * A search through 15 cuts would cost more than reading the value. But no two cuts are within
 * 1/15, so the value is rounded to a cell of that width, and compared with the one cut that the
 * cell can hold. FP4 has three cuts next to zero, and so is searched by magnitude. */
#include "kernel/floats.h"
#include "kernel/reduce.h"
#include "quant/gpu/kernels/packed.h"

#define NO_CUT 2.0f

enum { VALUES = UM_QUANTIZE_CHUNK / UM_CODEC_THREADS, CELLS_PER_UNIT = 15 };

static UM_CONSTANT float nf4_cuts[15] = {UM_NF4_CUTS}, fp4_cuts[7] = {UM_FP4_CUTS};

UM_INLINE um_quantize_cell make_cell(int format, int cell) {
    /* A little wider than the cell, whatever the rounding at its edge. */
    float lowest = ((float)(cell - CELLS_PER_UNIT) - 0.51f) / CELLS_PER_UNIT;
    um_quantize_cell made = {NO_CUT, 0};
    UM_UNROLL
    for (int i = 14; i >= 0; i--) {
        float cut = format == UM_KERNEL_NF4 ? nf4_cuts[i] : i < 7 ? fp4_cuts[i] : NO_CUT;
        made.cuts_below += cut < lowest;
        made.cut = cut < lowest ? made.cut : cut;
    }
    return made;
}

/* For a value within [-1, 1], give or take an ulp. */
UM_INLINE uint32_t cuts_below(const UM_LDS um_quantize_cell *cells, float value) {
    /* From 2^23 on, the low bits of an f32 count whole numbers. */
    uint32_t rounded = um_f32_bits(um_fma(value, CELLS_PER_UNIT, 0x1p23f + CELLS_PER_UNIT));
    um_quantize_cell cell = cells[(rounded - um_f32_bits(0x1p23f)) * UM_QUANTIZE_CELL_COPIES];
    return cell.cuts_below + (um_f32_bits(cell.cut - value) >> 31);
}

UM_INLINE uint32_t fp4_code(uint32_t rank) {
    const uint32_t codes[8] = {UM_FP4_CODES};
    uint32_t nibbles = 0;
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        nibbles |= codes[i] << 4 * i;
    return nibbles >> 4 * rank & 7;
}

/* um_fmax turns a NaN into the value that has code 0. */
UM_INLINE um_u32x2 encode(int format, const UM_LDS um_quantize_cell *cells, const float *values,
                          float reciprocal) {
    um_u32x2 words = {{0, 0}};
    UM_UNROLL
    for (int i = 0; i < VALUES; i++) {
        float value = um_multiply_flushed(values[i], reciprocal);
        uint32_t code =
            format == UM_KERNEL_NF4
                ? cuts_below(cells, um_fmax(value, -1.0f))
                : fp4_code(cuts_below(cells, um_fmax(um_fabs(value), 0.0f))) + (value < 0 ? 8 : 0);
        words.at[i / 8] += code << 4 * (i % 8 ^ 1);
    }
    return words;
}

typedef struct {
    const UM_GLOBAL uint8_t *source;
    UM_GLOBAL uint8_t *data;
    UM_GLOBAL float *scales;
    UM_LDS um_quantize_shared *shared;
    int block_shift;
    float zero_if_finite;
} encoder;

/* The whole block calls it. Returns the thread's codes, and sets the scale of their block. */
UM_INLINE um_u32x2 encode_values(encoder *e, int format, const float *values, float *scale) {
    float largest = UM_NO_SCALE;
    UM_UNROLL
    for (int i = 0; i < VALUES; i++) {
        largest = um_fmax(largest, um_fabs(values[i]));
        e->zero_if_finite = um_fma(values[i], 0.0f, e->zero_if_finite);
    }
    *scale =
        um_flush(um_group_max(largest, (int)((1u << e->block_shift) / VALUES), e->shared->scratch));
    const uint32_t own_copy = (uint32_t)um_thread() % UM_QUANTIZE_CELL_COPIES;
    return encode(format, &e->shared->cells[0][own_copy], values, um_reciprocal(*scale));
}

UM_INLINE bool starts_block(const encoder *e) {
    return !(um_thread() * VALUES & ((1 << e->block_shift) - 1));
}

/* This loop is bound by its instructions, so it has no tails and only steps its pointers. */
UM_INLINE void encode_whole_chunks(encoder *e, int dtype, int format, int64_t chunks) {
    const int bytes = dtype == UM_KERNEL_F32 ? 4 : 2, step = um_blocks() * UM_QUANTIZE_CHUNK;
    const int first = um_block() * UM_QUANTIZE_CHUNK + um_thread() * VALUES;
    const UM_GLOBAL uint8_t *source = e->source + (int64_t)first * bytes;
    UM_GLOBAL uint8_t *data = e->data + (first >> 1);
    UM_GLOBAL float *scales = e->scales + (first >> e->block_shift);
    const bool stores_scale = starts_block(e);
    UM_NO_UNROLL
    for (int64_t left = chunks - um_block(); left > 0; left -= um_blocks()) {
        float values[VALUES], scale;
        um_load8(source, dtype, 0, values);
        um_load8(source, dtype, 8, values + 8);
        source += (int64_t)step * bytes;
        if (left > um_blocks())
            um_prefetch(source);
        *(UM_GLOBAL um_u32x2 *)data = encode_values(e, format, values, &scale);
        if (stores_scale)
            *scales = scale;
        data += step >> 1;
        scales += step >> e->block_shift;
    }
}

UM_INLINE void encode_whole_chunks_of_dtype(encoder *e, int dtype, int format, int64_t chunks) {
    if (dtype == UM_KERNEL_F32)
        encode_whole_chunks(e, UM_KERNEL_F32, format, chunks);
    else if (dtype == UM_KERNEL_F16)
        encode_whole_chunks(e, UM_KERNEL_F16, format, chunks);
    else
        encode_whole_chunks(e, UM_KERNEL_BF16, format, chunks);
}

/* Padded with zeros. */
UM_INLINE void encode_short_chunk(encoder *e, const um_codec_args *args, int64_t chunk) {
    const int64_t first = chunk * UM_QUANTIZE_CHUNK + (int64_t)um_thread() * VALUES;
    const int left = (int)(args->packed.count - first);
    float values[VALUES], scale;
    UM_UNROLL
    for (int i = 0; i < VALUES; i++)
        values[i] = i < left ? um_load(e->source, args->dtype, first + i) : 0.0f;
    const um_u32x2 words = encode_values(e, args->packed.format, values, &scale);
    UM_UNROLL
    for (int i = 0; i < VALUES; i += 2)
        if (i < left)
            e->data[(first + i) >> 1] = (uint8_t)(words.at[i / 8] >> 4 * (i % 8));
    if (left > 0 && starts_block(e))
        e->scales[first >> e->block_shift] = scale;
}

UM_KERNEL(UM_CODEC_THREADS, 6)
um_quantize_q4(UM_BUFFER(const uint8_t, source), UM_BUFFER(uint8_t, data), UM_BUFFER(float, scales),
               UM_BUFFER(int32_t, non_finite), UM_ARGS(um_codec_args)) {
    const um_codec_args *args = UM_GIVEN_ARGS;
    const int64_t chunks = args->packed.count / UM_QUANTIZE_CHUNK;
    encoder e = {UM_AT(source),
                 UM_AT(data),
                 UM_AT(scales),
                 (UM_LDS um_quantize_shared *)UM_GIVEN_SHARED,
                 args->packed.block_shift,
                 0};
    if (um_thread() < UM_QUANTIZE_CELLS) {
        const um_quantize_cell cell = make_cell(args->packed.format, um_thread());
        for (int copy = 0; copy < UM_QUANTIZE_CELL_COPIES; copy++)
            e.shared->cells[um_thread()][(copy + um_thread()) % UM_QUANTIZE_CELL_COPIES] = cell;
    }
    um_barrier();
    um_wait_for_inputs();

    if (!UM_COPIES_BARRIERS)
        encode_whole_chunks(&e, args->dtype, args->packed.format, chunks);
    else if (args->packed.format == UM_KERNEL_NF4)
        encode_whole_chunks_of_dtype(&e, args->dtype, UM_KERNEL_NF4, chunks);
    else
        encode_whole_chunks_of_dtype(&e, args->dtype, UM_KERNEL_FP4, chunks);
    if (um_block() == um_blocks() - 1 && chunks * UM_QUANTIZE_CHUNK < args->packed.count)
        encode_short_chunk(&e, args, chunks);
    if (e.zero_if_finite != 0 && UM_AT(non_finite))
        *UM_AT(non_finite) = 1;
}
