/* Encoding and decoding rows of int8, and finding the columns that hold outliers. */
#include "kernel/reduce.h"
#include "linear/gpu/kernels/steps.h"

#include "int8/gpu/kernels/ending.h"

enum { THREADS = UM_INT8_THREADS, FINDER_ROWS = THREADS / UM_INT8_FINDER_BYTES };

UM_INLINE bool is_outlier(const um_int8_codec_args *args, float value) {
    return args->threshold > 0 && um_fabs(value) >= args->threshold;
}

/* A bit for each of eight columns, from every `stride`-th row. */
UM_INLINE uint32_t find_marks(const um_int8_codec_args *args, const UM_GLOBAL uint8_t *values,
                              int64_t byte, int64_t first_row, int64_t stride) {
    uint32_t marked = 0;
    for (int64_t first = first_row; first < args->rows; first += 4 * stride) {
        float loaded[4][8];
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            um_load_steps(values, args->dtype, args->columns,
                          um_min64(first + i * stride, args->rows - 1), byte * 8, loaded[i]);
        UM_UNROLL
        for (int i = 0; i < 32; i++)
            marked |= (uint32_t)is_outlier(args, loaded[i / 8][i % 8]) << i % 8;
    }
    return marked;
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
    um_wait_for_inputs();
    uint32_t own = is_inside ? find_marks(args, UM_AT(values), byte,
                                          um_thread() / UM_INT8_FINDER_BYTES, FINDER_ROWS)
                             : 0;
    found[um_thread()] = own;
    um_barrier();
    if (um_thread() >= UM_INT8_FINDER_BYTES || !is_inside)
        return;
    UM_UNROLL
    for (int row = 1; row < FINDER_ROWS; row++)
        own |= found[row * UM_INT8_FINDER_BYTES + um_thread()];
    UM_AT(marks)[byte] = (uint8_t)own;
}

/* With few rows there are no marks, and each block finds them, which saves a launch. */
typedef struct {
    const UM_GLOBAL uint8_t *values, *marks;
} source;

UM_INLINE uint32_t marks_at(const um_int8_codec_args *args, const source *from, int64_t byte) {
    return from->marks ? from->marks[byte] : find_marks(args, from->values, byte, 0, 1);
}

UM_INLINE int count_bits(uint32_t byte) {
    return (int)(((byte * 0x08040201u >> 3 & 0x11111111u) * 0x11111111u) >> 28);
}

/* A thread has eight columns, and the same eight places of the list to fill with -1 if unused. */
UM_INLINE void list_outliers(const um_int8_codec_args *args, const source *from, int part,
                             UM_LDS um_u32x2 *counts, UM_GLOBAL int64_t *places) {
    const int columns = (int)args->columns, bytes = (columns + 7) >> 3;
    const int thread = um_thread(), byte = part * THREADS + thread;
    uint32_t own = 0, earlier = 0, all = 0;
    for (int i = thread; i < bytes; i += THREADS) {
        const uint32_t marked = marks_at(args, from, i);
        own = i == byte ? marked : own;
        earlier += i < byte ? (uint32_t)count_bits(marked) : 0;
        all += (uint32_t)count_bits(marked);
    }
    const um_u32x2 share = {{(uint32_t)count_bits(own) << 20 | earlier, all}};
    counts[thread] = share;
    um_barrier();
    um_u32x2 run = {{0, 0}}; /* of 16 threads */
    int place = 0, length = 0;
    UM_UNROLL
    for (int i = 0; i < 16; i++) {
        const um_u32x2 other = counts[(thread & -16) + i];
        place += i < thread % 16 ? (int)(other.at[0] >> 20) : 0;
        run.at[0] += other.at[0];
        run.at[1] += other.at[1];
    }
    counts[THREADS + thread] = run;
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < THREADS; i += 16) {
        const um_u32x2 other = counts[THREADS + i];
        place += (int)((other.at[0] & 0xfffff) + (i < (thread & -16) ? other.at[0] >> 20 : 0));
        length += (int)other.at[1];
    }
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

/* A block to a row, and then those that list the outliers, if there is a list. */
UM_KERNEL(THREADS, 2)
um_int8_quantize_rows(UM_BUFFER(const uint8_t, values), UM_BUFFER(const uint8_t, marks),
                      UM_BUFFER(uint8_t, codes), UM_BUFFER(float, scales), UM_BUFFER(int64_t, list),
                      UM_ARGS(um_int8_codec_args)) {
    const um_int8_codec_args *args = UM_GIVEN_ARGS;
    const int64_t columns = args->columns, own = (int64_t)um_thread() * 8;
    const float infinity = um_bits_f32(0x7f800000u);
    float largest = 0, has_nan = 0, loaded[ROW_LOADS * 8];
    const source from = {UM_AT(values), UM_AT(marks)};
    um_wait_for_inputs();
    if (um_block() >= args->rows) {
        list_outliers(args, &from, um_block() - (int)args->rows, (UM_LDS um_u32x2 *)UM_GIVEN_SHARED,
                      UM_AT(list));
        return;
    }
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
            const uint32_t marked = UM_AT(list) && args->rows > 1 && column < columns
                                        ? marks_at(args, &from, column >> 3)
                                        : 0;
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
