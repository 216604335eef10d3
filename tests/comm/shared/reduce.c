/* Each build of um_reduce against the rule, an element at a time, bit for bit. */
#include <math.h>
#include <stdlib.h>

#include "../../check.h"
#include "comm/reduce.h"
#include "comm/shared/reducers.h"
#include "core/features.h"
#include "core/floats.h"

enum { MOST_SOURCES = 7, ROOM = 1024, CANARY = 0xa5 };

typedef struct {
    int32_t dtype, reduction, source_count;
    int64_t count;
    const void *sources[MOST_SOURCES];
} problem;

static uint64_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 32;
}

static bool is_complex(int32_t dtype) { return dtype == UM_C64 || dtype == UM_C128; }
static bool has_doubles(int32_t dtype) { return dtype == UM_F64 || dtype == UM_C128; }
static bool is_integer(int32_t dtype) { return strchr("iu", um_dtype_name(dtype)[0]); }
static int32_t part_of(int32_t dtype) { return dtype == UM_C64 ? UM_F32 : dtype; }

static double load_part(const void *array, int32_t dtype, int64_t index) {
    return has_doubles(dtype) ? ((const double *)array)[index]
                              : um_load_float(array, part_of(dtype), index);
}

static void store_part(void *array, int32_t dtype, int64_t index, double value) {
    if (has_doubles(dtype))
        ((double *)array)[index] = value;
    else
        um_store_float(array, part_of(dtype), index, (float)value);
}

/* One operation on floats gives the same if it is done on doubles and rounded again. */
static double rounded(int32_t dtype, double value) {
    return has_doubles(dtype) ? value : (float)value;
}

static void expect_float(const problem *p, int64_t index, void *out) {
    const int32_t dtype = p->dtype, parts = 1 + is_complex(dtype);
    double total[2] = {0};
    for (int s = 0; s < p->source_count; s++) {
        double next[2] = {0};
        for (int part = 0; part < parts; part++)
            next[part] = load_part(p->sources[s], dtype, index * parts + part);
        const double a = total[0], b = total[1], c = next[0], d = next[1];
        if (!s || (p->reduction == UM_MAX && (c > a || isnan(c))) ||
            (p->reduction == UM_MIN && (c < a || isnan(c)))) {
            memcpy(total, next, sizeof total);
        } else if (p->reduction == UM_SUM || p->reduction == UM_AVG) {
            total[0] = rounded(dtype, a + c);
            total[1] = rounded(dtype, b + d);
        } else if (p->reduction == UM_PROD) {
            /* Volatile, since GCC 12 fuses a complex product even without contraction. */
            const volatile double ac = rounded(dtype, a * c), bd = rounded(dtype, b * d),
                                  ad = rounded(dtype, a * d), bc = rounded(dtype, b * c);
            total[0] = parts == 1 ? ac : rounded(dtype, ac - bd);
            total[1] = rounded(dtype, ad + bc);
        }
    }
    for (int part = 0; part < parts; part++)
        store_part(out, dtype, index * parts + part,
                   total[part] / (p->reduction == UM_AVG ? p->source_count : 1));
}

static __int128 wrapped(int32_t dtype, uint64_t bits) {
    const int spare = 64 - 8 * (int)um_dtype_bytes(dtype);
    if (um_dtype_name(dtype)[0] == 'i')
        return (int64_t)(bits << spare) >> spare;
    return bits << spare >> spare;
}

static void expect_integer(const problem *p, int64_t index, void *out) {
    const int64_t bytes = um_dtype_bytes(p->dtype);
    __int128 total = 0;
    for (int s = 0; s < p->source_count; s++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)p->sources[s] + index * bytes, bytes);
        const __int128 next = wrapped(p->dtype, bits);
        total = !s                        ? next
                : p->reduction == UM_MAX  ? (next > total ? next : total)
                : p->reduction == UM_MIN  ? (next < total ? next : total)
                : p->reduction == UM_PROD ? wrapped(p->dtype, (uint64_t)total * bits)
                                          : wrapped(p->dtype, (uint64_t)total + bits);
    }
    if (p->reduction == UM_AVG)
        total /= p->source_count;
    memcpy((char *)out + index * bytes, &total, bytes);
}

/* Any bits at all, values of a size whose sums round, and the special ones. */
static void fill(char *array, int32_t dtype, int64_t count) {
    static const double specials[] = {0.0, -0.0,  INFINITY, -INFINITY,
                                      NAN, 65504, 0x1p-24,  0x1p-140};
    for (int64_t i = 0; i < count * um_dtype_bytes(dtype); i++)
        array[i] = (char)(random_bits() >> 56);
    for (int64_t i = 0; i < count * (1 + is_complex(dtype)) && !is_integer(dtype); i++) {
        const uint64_t choice = random_bits() % 16;
        if (choice > 1)
            store_part(array, dtype, i, (double)(int64_t)random_bits() * 0x1p-61);
        else if (choice)
            store_part(array, dtype, i, specials[random_bits() % UM_COUNT(specials)]);
    }
}

static void make_nans_alike(char *array, int32_t dtype, int64_t count) {
    for (int64_t i = 0; i < count * (1 + is_complex(dtype)) && !is_integer(dtype); i++)
        if (isnan(load_part(array, dtype, i)))
            store_part(array, dtype, i, NAN);
}

static void try(const char *name, um_reducer *reducer, problem p) {
    static _Alignas(64) char memory[MOST_SOURCES + 1][ROOM], expected[ROOM];
    const int64_t shift = um_dtype_bytes(p.dtype) * (int64_t)(random_bits() % 3);
    memset(memory, CANARY, sizeof memory);
    memset(expected, CANARY, sizeof expected);
    for (int s = 0; s < p.source_count; s++) {
        fill(memory[s] + shift, p.dtype, p.count);
        p.sources[s] = memory[s] + shift;
    }
    for (int64_t i = 0; i < p.count; i++)
        (is_integer(p.dtype) ? expect_integer : expect_float)(&p, i, expected + shift);
    char *out = memory[random_bits() % (p.source_count + 1)]; /* often in place */
    reducer(p.dtype, p.reduction, p.sources, p.source_count, out + shift, p.count);
    make_nans_alike(out + shift, p.dtype, p.count);
    make_nans_alike(expected + shift, p.dtype, p.count);
    CHECK_THAT(memcmp(out, expected, ROOM) == 0, "%s: reduction %d of %d times %d %s", name,
               p.reduction, p.source_count, (int)p.count, um_dtype_name(p.dtype));
}

static void try_all(const char *name, um_reducer *reducer) {
    static const int32_t dtypes[] = {UM_I8,  UM_U8,  UM_I16,  UM_U16, UM_I32, UM_U32, UM_I64,
                                     UM_U64, UM_F16, UM_BF16, UM_F32, UM_F64, UM_C64, UM_C128};
    static const int64_t sizes[] = {0, 2, 16, 31, 32, 127, 128, 191, 959};
    for (int d = 0; d < UM_COUNT(dtypes); d++)
        for (int32_t reduction = UM_SUM; reduction <= UM_AVG; reduction++) {
            if (is_complex(dtypes[d]) && (reduction == UM_MAX || reduction == UM_MIN))
                continue;
            for (int32_t sources = 1; sources <= MOST_SOURCES; sources++)
                for (int i = 0; i < UM_COUNT(sizes); i++)
                    try(name, reducer,
                        (problem){dtypes[d], reduction, sources,
                                  .count = sizes[i] / um_dtype_bytes(dtypes[d])});
        }
}

int main(void) {
    try_all("portable", um_reduce_portable);
#if defined(__x86_64__)
    if (um_cpu_features() & UM_AVX2)
        try_all("avx2", um_reduce_avx2);
#endif
    try_all("chosen", um_reduce);
    return report_checks();
}
