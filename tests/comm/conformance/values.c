#include "values.h"

#include <math.h>

#include "core/floats.h"

bool is_complex(int32_t dtype) { return dtype == UM_C64 || dtype == UM_C128; }

bool is_floating(int32_t dtype) {
    return dtype == UM_F16 || dtype == UM_BF16 || dtype == UM_F32 || dtype == UM_F64 ||
           is_complex(dtype);
}

static int32_t part_of(int32_t dtype) {
    return dtype == UM_C64 ? UM_F32 : dtype == UM_C128 ? UM_F64 : dtype;
}

UM_INLINE double load_part(const char *array, int32_t part, int64_t i) {
    return part == UM_F64 ? ((const double *)array)[i] : um_load_float(array, part, i);
}

UM_INLINE void store_part(char *array, int32_t part, int64_t i, double value) {
    if (part == UM_F64)
        ((double *)array)[i] = value;
    else
        um_store_float(array, part, i, (float)value);
}

void fill_bytes(char *to, int64_t bytes, uint64_t seed) {
    int64_t at = 0;
    for (; at + 8 <= bytes; at += 8)
        memcpy(to + at, &(uint64_t){next_random(&seed)}, 8);
    for (; at < bytes; at++)
        to[at] = (char)next_random(&seed);
}

/* Sizes lie in [0.5, 2), from which accept_values has its bounds. Exact engines get any bits too.
 */
void fill_values(arithmetic rule, char *to, int64_t count, uint64_t seed) {
    const int32_t part = part_of(rule.dtype);
    const int64_t bytes = um_dtype_bytes(part), parts = is_complex(rule.dtype) ? 2 * count : count;
    if (!is_floating(rule.dtype)) {
        fill_bytes(to, count * bytes, seed);
        return;
    }
    for (int64_t i = 0; i < parts; i++) {
        const uint64_t bits = next_random(&seed), lot = bits >> 1 & 127;
        double size = 0.5 + (double)(int64_t)(bits >> 11) * 0x1.8p-53;
        if (lot < 3)
            size = lot == 0                              ? NAN
                   : lot == 1 && !is_complex(rule.dtype) ? INFINITY
                   : rule.is_exact                       ? 0
                                                         : 1;
        store_part(to, part, i, copysign(size, 0.5 - (double)(bits & 1)));
        if (rule.is_exact && lot >= 124)
            fill_bytes(to + i * bytes, bytes, bits);
    }
}

/* An operation on floats that is done in doubles and rounded gives the floats' own result. */
UM_INLINE double rounded(int32_t part, double value) {
    return part == UM_F64 ? value : (float)value;
}

static void reduce_parts(arithmetic rule, const char *const *sources, char *out, int64_t parts) {
    const int32_t part = part_of(rule.dtype);
    for (int64_t i = 0; i < parts; i++) {
        double total = load_part(sources[0], part, i);
        for (int32_t rank = 1; rank < rule.ranks; rank++) {
            const double next = load_part(sources[rank], part, i);
            if (rule.reduction == UM_SUM || rule.reduction == UM_AVG)
                total = rounded(part, total + next);
            else if (rule.reduction == UM_PROD)
                total = rounded(part, total * next);
            else if (isnan(next) || (rule.reduction == UM_MAX ? next > total : next < total))
                total = next;
        }
        store_part(out, part, i, rule.reduction == UM_AVG ? total / rule.ranks : total);
    }
}

static void multiply_complex(arithmetic rule, const char *const *sources, char *out,
                             int64_t count) {
    const int32_t part = part_of(rule.dtype);
    for (int64_t i = 0; i < 2 * count; i += 2) {
        double a = load_part(sources[0], part, i), b = load_part(sources[0], part, i + 1);
        for (int32_t rank = 1; rank < rule.ranks; rank++) {
            const double c = load_part(sources[rank], part, i),
                         d = load_part(sources[rank], part, i + 1),
                         real = rounded(part, rounded(part, a * c) - rounded(part, b * d));
            b = rounded(part, rounded(part, a * d) + rounded(part, b * c));
            a = real;
        }
        store_part(out, part, i, a);
        store_part(out, part, i + 1, b);
    }
}

UM_INLINE uint64_t load_integer(const char *array, int64_t bytes, int64_t i) {
    return bytes == 1   ? ((const uint8_t *)array)[i]
           : bytes == 2 ? ((const uint16_t *)array)[i]
           : bytes == 4 ? ((const uint32_t *)array)[i]
                        : ((const uint64_t *)array)[i];
}

UM_INLINE __int128 integer_of(uint64_t bits, int64_t bytes, bool is_signed) {
    const int64_t spare = 64 - 8 * bytes;
    return is_signed ? (__int128)((int64_t)(bits << spare) >> spare)
                     : (__int128)(bits << spare >> spare);
}

static void reduce_integers(arithmetic rule, const char *const *sources, char *out, int64_t count) {
    const int64_t bytes = um_dtype_bytes(rule.dtype);
    const bool is_signed = um_dtype_name(rule.dtype)[0] == 'i';
    for (int64_t i = 0; i < count; i++) {
        uint64_t total = load_integer(sources[0], bytes, i);
        for (int32_t rank = 1; rank < rule.ranks; rank++) {
            const uint64_t next = load_integer(sources[rank], bytes, i);
            if (rule.reduction == UM_SUM || rule.reduction == UM_AVG)
                total += next;
            else if (rule.reduction == UM_PROD)
                total *= next;
            else if ((integer_of(next, bytes, is_signed) > integer_of(total, bytes, is_signed)) ==
                     (rule.reduction == UM_MAX))
                total = next;
        }
        if (rule.reduction == UM_AVG)
            total = (uint64_t)(integer_of(total, bytes, is_signed) / rule.ranks);
        memcpy(out + i * bytes, &total, (size_t)bytes);
    }
}

void reduce_values(arithmetic rule, const char *const *sources, char *out, int64_t count) {
    if (!is_floating(rule.dtype))
        reduce_integers(rule, sources, out, count);
    else if (is_complex(rule.dtype) && rule.reduction == UM_PROD)
        multiply_complex(rule, sources, out, count);
    else
        reduce_parts(rule, sources, out, is_complex(rule.dtype) ? 2 * count : count);
}

/* How far two orders may differ. Each has a rounding for each rank: of a sum below 2 * ranks, or of
 * a product, which for complex values errs by less than three. */
static double bound_of(arithmetic rule, const char *wanted, int64_t i) {
    const int32_t part = part_of(rule.dtype);
    const double rounding = part == UM_F64   ? 0x1p-53
                            : part == UM_F32 ? 0x1p-24
                            : part == UM_F16 ? 0x1p-11
                                             : 0x1p-8;
    const double size = rule.reduction == UM_SUM   ? 2 * rule.ranks
                        : rule.reduction == UM_AVG ? 2
                        : is_complex(rule.dtype)
                            ? 3 * hypot(load_part(wanted, part, i), load_part(wanted, part, i ^ 1))
                            : fabs(load_part(wanted, part, i));
    return isfinite(size) ? 2 * rule.ranks * rounding * size : 0;
}

void accept_values(arithmetic rule, const char *found, char *wanted, int64_t count) {
    const int32_t part = part_of(rule.dtype);
    const int64_t bytes = um_dtype_bytes(part), parts = is_complex(rule.dtype) ? 2 * count : count;
    const bool compares = rule.reduction == UM_MAX || rule.reduction == UM_MIN;
    for (int64_t i = 0; is_floating(rule.dtype) && i < parts; i++) {
        if (load_integer(found, bytes, i) == load_integer(wanted, bytes, i))
            continue;
        const double got = load_part(found, part, i), right = load_part(wanted, part, i);
        if ((isnan(got) && isnan(right)) ||
            (compares ? got == right
                      : !rule.is_exact && fabs(got - right) <= bound_of(rule, wanted, i)))
            memcpy(wanted + i * bytes, found + i * bytes, (size_t)bytes);
    }
}
