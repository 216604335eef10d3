/* Sixteen bytes of any dtype: loading and storing them at any alignment, and reducing them. */
#ifndef UM_COMM_CHANNELS_PIECES_H
#define UM_COMM_CHANNELS_PIECES_H

#include "kernel/atomic.h"

#include "comm/channels/kernels/arena.h"
#include "unmoat/comm.h"

typedef union {
    um_word_pair pair;
    uint32_t words[4];
    float floats[4];
    double doubles[2];
} piece;

/* `bytes` may be more than 16. */
UM_INLINE piece load_any_piece(const char *from, int64_t bytes) {
    piece loaded = {{{0, 0}}};
    if (bytes >= 16 && (uint64_t)from % 16 == 0) {
        loaded.pair = *(const um_word_pair *)from;
        return loaded;
    }
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        if (bytes >= 4 * i + 4 && (uint64_t)from % 4 == 0) {
            loaded.words[i] = ((const uint32_t *)from)[i];
            continue;
        }
        UM_NO_UNROLL
        for (int j = 0; j < 4 && 4 * i + j < bytes; j++)
            loaded.words[i] |= (uint32_t)(uint8_t)from[4 * i + j] << 8 * j;
    }
    return loaded;
}

UM_INLINE void store_any_piece(char *to, int64_t bytes, piece value) {
    if (bytes >= 16 && (uint64_t)to % 16 == 0) {
        *(um_word_pair *)to = value.pair;
        return;
    }
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        if (bytes >= 4 * i + 4 && (uint64_t)to % 4 == 0) {
            ((uint32_t *)to)[i] = value.words[i];
            continue;
        }
        UM_NO_UNROLL
        for (int j = 0; j < 4 && 4 * i + j < bytes; j++)
            to[4 * i + j] = (char)(value.words[i] >> 8 * j);
    }
}

/* A reduction so far. Halves are held as floats, the low ones of each word in `main`. */
typedef struct {
    piece main, high;
} total;

UM_INLINE bool is_half(int dtype) { return dtype == UM_F16 || dtype == UM_BF16; }

UM_INLINE total total_of(int dtype, piece value) {
    total made = {value, value};
    if (!is_half(dtype))
        return made;
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        const uint32_t word = value.words[i];
        made.main.floats[i] =
            dtype == UM_F16 ? um_f16_to_f32((uint16_t)word) : um_bits_f32(word << 16);
        made.high.floats[i] = dtype == UM_F16 ? um_f16_to_f32((uint16_t)(word >> 16))
                                              : um_bits_f32(word & 0xffff0000u);
    }
    return made;
}

/* Whether MAX or MIN takes the later value, given how it compares with the earlier. */
UM_INLINE bool takes_later(int reduction, bool is_more, bool is_less, bool is_nan) {
    return is_nan || (reduction == UM_MAX ? is_more : is_less);
}

UM_INLINE piece with_floats(int reduction, bool is_complex, piece a, piece b) {
    piece c;
    if (reduction == UM_SUM || reduction == UM_AVG) {
        UM_UNROLL
        for (int i = 0; i < 4; i++)
            c.floats[i] = a.floats[i] + b.floats[i];
        return c;
    }
    UM_UNROLL
    for (int i = 0; i < 4; i++) {
        const float x = a.floats[i], y = b.floats[i];
        if (is_complex)
            c.floats[i] = i % 2 ? a.floats[i ^ 1] * y + x * b.floats[i ^ 1]
                                : x * y - a.floats[i ^ 1] * b.floats[i ^ 1];
        else
            c.floats[i] = reduction == UM_PROD                           ? x * y
                          : takes_later(reduction, y > x, y < x, y != y) ? y
                                                                         : x;
    }
    return c;
}

UM_INLINE piece with_doubles(int reduction, bool is_complex, piece a, piece b) {
    piece c;
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        const double x = a.doubles[i], y = b.doubles[i];
        if (reduction == UM_SUM || reduction == UM_AVG)
            c.doubles[i] = x + y;
        else if (is_complex)
            c.doubles[i] =
                i ? a.doubles[0] * y + x * b.doubles[0] : x * y - a.doubles[1] * b.doubles[1];
        else
            c.doubles[i] = reduction == UM_PROD                           ? x * y
                           : takes_later(reduction, y > x, y < x, y != y) ? y
                                                                          : x;
    }
    return c;
}

/* Integers are fields of a 64-bit word, and are worked on at its top. */
typedef struct {
    int bits;
    uint64_t sign;
} integer_type;

UM_INLINE integer_type integer_type_of(int dtype) {
    const bool is_signed = dtype == UM_I8 || dtype == UM_I16 || dtype == UM_I32 || dtype == UM_I64;
    const integer_type type = {dtype == UM_I8 || dtype == UM_U8     ? 8
                               : dtype == UM_I16 || dtype == UM_U16 ? 16
                               : dtype == UM_I32 || dtype == UM_U32 ? 32
                                                                    : 64,
                               (uint64_t)is_signed << 63};
    return type;
}

UM_INLINE uint64_t with_integers(int reduction, integer_type type, uint64_t a, uint64_t b) {
    const int spare = 64 - type.bits;
    uint64_t c = 0;
    UM_NO_UNROLL
    for (int at = 0; at < 64; at += type.bits) {
        const uint64_t x = a >> at << spare, y = b >> at << spare;
        const uint64_t z = reduction == UM_SUM || reduction == UM_AVG ? x + y
                           : reduction == UM_PROD                     ? x * (y >> spare)
                           : takes_later(reduction, (y ^ type.sign) > (x ^ type.sign),
                                         (y ^ type.sign) < (x ^ type.sign), false)
                               ? y
                               : x;
        c |= z >> spare << at;
    }
    return c;
}

UM_INLINE uint64_t integers_over(integer_type type, uint64_t sums, int ranks) {
    const int spare = 64 - type.bits;
    uint64_t averages = 0;
    UM_NO_UNROLL
    for (int at = 0; at < 64; at += type.bits) {
        const uint64_t sum = sums >> at << spare;
        const bool is_negative = sum & type.sign;
        const uint64_t size = ((is_negative ? 0 - sum : sum) >> spare) / (uint32_t)ranks;
        averages |= (is_negative ? 0 - size : size) << spare >> spare << at;
    }
    return averages;
}

UM_INLINE bool sums_floats(int dtype) {
    return dtype == UM_F32 || dtype == UM_C64 || is_half(dtype);
}
UM_INLINE bool sums_doubles(int dtype) { return dtype == UM_F64 || dtype == UM_C128; }

UM_INLINE total total_with(int dtype, int reduction, total so_far, piece value) {
    const total next = total_of(dtype, value);
    if (sums_floats(dtype)) {
        so_far.main = with_floats(reduction, dtype == UM_C64, so_far.main, next.main);
        if (is_half(dtype))
            so_far.high = with_floats(reduction, false, so_far.high, next.high);
    } else if (sums_doubles(dtype)) {
        so_far.main = with_doubles(reduction, dtype == UM_C128, so_far.main, value);
    } else {
        UM_UNROLL
        for (int i = 0; i < 2; i++)
            so_far.main.pair.at[i] = with_integers(reduction, integer_type_of(dtype),
                                                   so_far.main.pair.at[i], value.pair.at[i]);
    }
    return so_far;
}

UM_INLINE total total_over(int dtype, total sum, int ranks) {
    if (sums_floats(dtype)) {
        UM_UNROLL
        for (int i = 0; i < 4; i++) {
            sum.main.floats[i] /= (float)ranks;
            if (is_half(dtype))
                sum.high.floats[i] /= (float)ranks;
        }
        return sum;
    }
    UM_UNROLL
    for (int i = 0; i < 2; i++) {
        if (sums_doubles(dtype))
            sum.main.doubles[i] /= ranks;
        else
            sum.main.pair.at[i] = integers_over(integer_type_of(dtype), sum.main.pair.at[i], ranks);
    }
    return sum;
}

UM_INLINE piece piece_of(int dtype, int reduction, total whole, int ranks) {
    if (reduction == UM_AVG)
        whole = total_over(dtype, whole, ranks);
    if (!is_half(dtype))
        return whole.main;
    piece packed;
    UM_UNROLL
    for (int i = 0; i < 4; i++)
        packed.words[i] = dtype == UM_F16
                              ? um_pack_f16(whole.main.floats[i], whole.high.floats[i])
                              : um_pack_bf16(whole.main.floats[i], whole.high.floats[i]);
    return packed;
}

#endif
