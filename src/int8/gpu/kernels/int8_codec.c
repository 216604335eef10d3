/* Encoding and decoding rows of int8, and finding the columns that hold outliers. */
#include "kernel/reduce.h"
#include "linear/gpu/kernels/steps.h"

#include "int8/gpu/kernels/ending.h"

enum { THREADS = UM_INT8_THREADS, FINDER_ROWS = THREADS / UM_INT8_FINDER_BYTES };

UM_INLINE bool is_outlier(const um_int8_codec_args *args, float value) {
    return args->threshold > 0 && um_fabs(value) >= args->threshold;
}

/* A block takes its columns in every row, so the marks need no clearing and no atomics. */
UM_KERNEL(THREADS, 4)
um_int8_find_outliers(UM_BUFFER(const uint8_t, values), UM_BUFFER(uint8_t, marks),
                      UM_ARGS(um_int8_codec_args)) {
    const um_int8_codec_args *args = UM_GIVEN_ARGS;
    UM_LDS uint32_t *found = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const int64_t byte =
        (int64_t)um_block() * UM_INT8_FINDER_BYTES + um_thread() % UM_INT8_FINDER_BYTES;
    const bool is_inside = byte * 8 < args->columns;
    uint32_t own = 0;
    um_wait_for_inputs();
    for (int64_t first = um_thread() / UM_INT8_FINDER_BYTES; is_inside && first < args->rows;
         first += (int64_t)4 * FINDER_ROWS) {
        float loaded[4][8];
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            um_load_steps(UM_AT(values), args->dtype, args->columns,
                          um_min64(first + (int64_t)i * FINDER_ROWS, args->rows - 1), byte * 8,
                          loaded[i]);
        UM_UNROLL
        for (int i = 0; i < 32; i++)
            own |= (uint32_t)is_outlier(args, loaded[i / 8][i % 8]) << i % 8;
    }
    found[um_thread()] = own;
    um_barrier();
    if (um_thread() >= UM_INT8_FINDER_BYTES || !is_inside)
        return;
    UM_UNROLL
    for (int row = 1; row < FINDER_ROWS; row++)
        own |= found[row * UM_INT8_FINDER_BYTES + um_thread()];
    UM_AT(marks)[byte] = (uint8_t)own;
}

UM_INLINE int count_bits(uint32_t byte) {
    return (int)(((byte * 0x08040201u >> 3 & 0x11111111u) * 0x11111111u) >> 28);
}

/* A thread has eight columns, and the same eight places of the list to fill with -1 if unused. */
UM_KERNEL(THREADS, 4)
um_int8_list_outliers(UM_BUFFER(const uint8_t, marks), UM_BUFFER(int64_t, list),
                      UM_ARGS(um_int8_codec_args)) {
    const int columns = (int)(UM_GIVEN_ARGS)->columns, bytes = (columns + 7) >> 3;
    const int thread = um_thread(), byte = um_block() * THREADS + thread;
    UM_LDS um_u32x2 *counts = (UM_LDS um_u32x2 *)UM_GIVEN_SHARED;
    uint32_t own = 0, earlier = 0, all = 0;
    um_wait_for_inputs();
    for (int i = thread; i < bytes; i += THREADS) {
        const uint32_t marked = UM_AT(marks)[i];
        own = i == byte ? marked : own;
        earlier += i < byte ? (uint32_t)count_bits(marked) : 0;
        all += (uint32_t)count_bits(marked);
    }
    const um_u32x2 share = {{earlier << 4 | (uint32_t)count_bits(own), all}};
    counts[thread] = share;
    um_barrier();
    int place = 0, length = 0;
    for (int i = 0; i < um_min(THREADS, bytes); i++) {
        const um_u32x2 other = counts[i];
        place += (int)((other.at[0] >> 4) + (i < thread ? other.at[0] & 15 : 0));
        length += (int)other.at[1];
    }
    UM_GLOBAL int64_t *places = UM_AT(list);
    for (int column = byte * 8; column < um_min(byte * 8 + 8, columns); column++) {
        if (own >> (column & 7) & 1)
            places[place++] = column;
        if (column >= length)
            places[column] = -1;
    }
}

/* 127 / scale, rounded as a division would be, or 0 if that is not finite. */
UM_INLINE float factor_of(float scale) {
    const float shift = scale > 0x1p100f ? 0x1p-64f : scale < 0x1p-100f ? 0x1p64f : 1.0f;
    const float divisor = scale * shift, reciprocal = um_reciprocal(divisor);
    const float guess = 127 * reciprocal;
    const float factor = um_fma(um_fma(-guess, divisor, 127), reciprocal, guess) * shift;
    return factor < um_bits_f32(0x7f800000u) ? factor : 0.0f;
}

/* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. */
UM_INLINE uint32_t encode(float value, float factor) {
    return um_f32_bits(value * factor + 0x1.8p23f) & 255;
}

UM_INLINE void store_codes(UM_GLOBAL uint8_t *row, int64_t columns, int64_t first, um_u32x2 codes) {
    if (!(columns & 7)) {
        *(UM_GLOBAL um_u32x2 *)(row + first) = codes;
        return;
    }
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        if (first + i < columns)
            row[first + i] = (uint8_t)(codes.at[i / 4] >> i % 4 * 8);
}

enum { ROW_STEP = THREADS * 8, ROW_LOADS = 2 };

/* Loads past the row's end repeat the first. */
UM_INLINE void load_part(const um_int8_codec_args *args, const UM_GLOBAL uint8_t *values,
                         int64_t first, float *loaded) {
    UM_UNROLL
    for (int64_t i = 0; i < ROW_LOADS; i++)
        um_load_steps(values, args->dtype, args->columns, um_block(),
                      first + i * ROW_STEP < args->columns ? first + i * ROW_STEP : first,
                      loaded + i * 8);
}

/* A block to a row. */
UM_KERNEL(THREADS, 4)
um_int8_quantize_rows(UM_BUFFER(const uint8_t, values), UM_BUFFER(const uint8_t, marks),
                      UM_BUFFER(uint8_t, codes), UM_BUFFER(float, scales),
                      UM_ARGS(um_int8_codec_args)) {
    const um_int8_codec_args *args = UM_GIVEN_ARGS;
    const int64_t columns = args->columns, own = (int64_t)um_thread() * 8;
    const float infinity = um_bits_f32(0x7f800000u);
    float largest = 0, has_nan = 0, loaded[ROW_LOADS * 8];
    um_wait_for_inputs();
    for (int64_t first = own; first < columns; first += (int64_t)ROW_LOADS * ROW_STEP) {
        load_part(args, UM_AT(values), first, loaded);
        UM_UNROLL
        for (int i = 0; i < ROW_LOADS * 8; i++) {
            largest = is_outlier(args, loaded[i]) ? largest : um_fmax(largest, um_fabs(loaded[i]));
            has_nan = um_fabs(loaded[i]) <= infinity ? has_nan : 1.0f;
        }
    }
    largest = um_group_max(largest, THREADS, (UM_LDS float *)UM_GIVEN_SHARED);
    has_nan = um_group_max(has_nan, THREADS, (UM_LDS float *)UM_GIVEN_SHARED);
    const float factor = has_nan > 0 ? 0.0f : factor_of(largest);
    if (um_thread() == 0)
        UM_AT(scales)[um_block()] = has_nan > 0 ? um_bits_f32(0x7fc00000u) : largest;
    for (int64_t first = own; first < columns; first += (int64_t)ROW_LOADS * ROW_STEP) {
        load_part(args, UM_AT(values), first, loaded);
        UM_UNROLL
        for (int part = 0; part < ROW_LOADS; part++) {
            const int64_t column = first + (int64_t)part * ROW_STEP;
            const uint32_t marked =
                UM_AT(marks) && column < columns ? UM_AT(marks)[column >> 3] : 0;
            um_u32x2 packed = {{0, 0}};
            UM_UNROLL
            for (int i = 0; i < 8; i++)
                if (factor > 0 && !(marked >> i & 1) && !is_outlier(args, loaded[part * 8 + i]))
                    packed.at[i / 4] |= encode(loaded[part * 8 + i], factor) << i % 4 * 8;
            if (column < columns)
                store_codes(UM_AT(codes) + um_block() * columns, columns, column, packed);
        }
    }
}

/* A thread has eight columns of a row. */
UM_KERNEL(THREADS, 4)
um_int8_dequantize_codes(UM_BUFFER(const uint8_t, codes), UM_BUFFER(const float, scales),
                         UM_BUFFER(uint8_t, values), UM_ARGS(um_int8_codec_args)) {
    const um_int8_codec_args *args = UM_GIVEN_ARGS;
    const int64_t columns = args->columns;
    const uint32_t row_blocks = (uint32_t)((columns + ROW_STEP - 1) / ROW_STEP);
    const int64_t row = (uint32_t)um_block() / row_blocks;
    const int64_t first = (um_block() - row * row_blocks) * ROW_STEP + (int64_t)um_thread() * 8;
    um_wait_for_inputs();
    if (first >= columns)
        return;
    const UM_GLOBAL uint8_t *from = UM_AT(codes) + row * columns + first;
    um_u32x2 packed = {{0, 0}};
    float decoded[8];
    if (!(columns & 7)) {
        packed = *(const UM_GLOBAL um_u32x2 *)from;
    } else {
        UM_UNROLL
        for (int i = 0; i < 8; i++)
            packed.at[i / 4] |= first + i < columns ? (uint32_t)from[i] << i % 4 * 8 : 0;
    }
    UM_UNROLL
    for (int i = 0; i < 8; i++)
        decoded[i] =
            um_int8_decode(um_int8_signed(packed.at[i / 4] >> i % 4 * 8 & 255), UM_AT(scales)[row]);
    um_store_steps(UM_AT(values), args->dtype, UM_STEPS_IN_ORDER, columns, row, first, decoded);
}
