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
    um_quantize_cell cell = cells[rounded - um_f32_bits(0x1p23f)];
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

UM_INLINE void load_whole(const UM_GLOBAL uint8_t *source, int dtype, int64_t first,
                          float *values) {
    um_load8(source, dtype, first, values);
    um_load8(source, dtype, first + 8, values + 8);
}

/* Past the end, zeros. */
UM_INLINE void load_values(const UM_GLOBAL uint8_t *source, int dtype, int64_t first, int64_t count,
                           float *values) {
    if (first + VALUES > count) {
        UM_UNROLL
        for (int i = 0; i < VALUES; i++)
            values[i] = first + i < count ? um_load(source, dtype, first + i) : 0.0f;
    } else if (dtype == UM_KERNEL_F32) {
        load_whole(source, UM_KERNEL_F32, first, values);
    } else if (dtype == UM_KERNEL_F16) {
        load_whole(source, UM_KERNEL_F16, first, values);
    } else {
        load_whole(source, UM_KERNEL_BF16, first, values);
    }
}

UM_INLINE void store_words(UM_GLOBAL uint8_t *data, int64_t first, int64_t count, um_u32x2 words) {
    if (first + VALUES <= count) {
        *(UM_GLOBAL um_u32x2 *)(data + (first >> 1)) = words;
        return;
    }
    UM_UNROLL
    for (int i = 0; i < VALUES; i += 2)
        if (first + i < count)
            data[(first + i) >> 1] = (uint8_t)(words.at[i / 8] >> 4 * (i % 8));
}

UM_KERNEL(UM_CODEC_THREADS, 6)
um_quantize_q4(UM_BUFFER(const uint8_t, source), UM_BUFFER(uint8_t, data), UM_BUFFER(float, scales),
               UM_BUFFER(int32_t, non_finite), UM_ARGS(um_codec_args)) {
    const um_codec_args *args = UM_GIVEN_ARGS;
    const int64_t count = args->packed.count;
    const int format = args->packed.format,
              width = (int)((1u << args->packed.block_shift) / VALUES);
    UM_LDS um_quantize_shared *shared = (UM_LDS um_quantize_shared *)UM_GIVEN_SHARED;
    if (um_thread() < UM_QUANTIZE_CELLS)
        shared->cells[um_thread()] = make_cell(format, um_thread());
    um_barrier();
    um_wait_for_inputs();

    float zero_if_finite = 0;
    for (int64_t chunk = um_block(); chunk * UM_QUANTIZE_CHUNK < count; chunk += um_blocks()) {
        int64_t first = chunk * UM_QUANTIZE_CHUNK + (int64_t)um_thread() * VALUES;
        float values[VALUES], scale = UM_NO_SCALE;
        load_values(UM_AT(source), args->dtype, first, count, values);
        int64_t next = first + (int64_t)um_blocks() * UM_QUANTIZE_CHUNK;
        if (next < count)
            um_prefetch(UM_AT(source) + next * (args->dtype == UM_KERNEL_F32 ? 4 : 2));
        UM_UNROLL
        for (int i = 0; i < VALUES; i++) {
            scale = um_fmax(scale, um_fabs(values[i]));
            zero_if_finite = um_fma(values[i], 0.0f, zero_if_finite);
        }
        scale = um_flush(um_group_max(scale, width, shared->scratch));
        if (first < count && !(um_thread() & (width - 1)))
            UM_AT(scales)[first >> args->packed.block_shift] = scale;
        float reciprocal = um_reciprocal(scale);
        store_words(UM_AT(data), first, count,
                    format == UM_KERNEL_NF4
                        ? encode(UM_KERNEL_NF4, shared->cells, values, reciprocal)
                        : encode(UM_KERNEL_FP4, shared->cells, values, reciprocal));
    }
    if (zero_if_finite != 0 && UM_AT(non_finite))
        *UM_AT(non_finite) = 1;
}
