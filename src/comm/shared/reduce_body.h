/* um_reduce, over an ISA's vectors. Each total stays in a register while the sources go by, so the
 * output is written once and may be one of them. Halves are held as floats. */
#ifndef UM_COMM_SHARED_REDUCE_BODY_H
#define UM_COMM_SHARED_REDUCE_BODY_H

#include "comm/shared/reducers.h"
#include "unmoat/comm.h"

#define VECTOR __attribute__((vector_size(sizeof(um_vec))))
typedef int8_t i8s VECTOR;
typedef uint8_t u8s VECTOR;
typedef int16_t i16s VECTOR;
typedef uint16_t u16s VECTOR;
typedef int64_t i64s VECTOR;
typedef uint64_t u64s VECTOR;
typedef double f64s VECTOR;

typedef struct {
    int32_t reduction, source_count;
    const void *const *sources;
    char *out;
    int64_t count;
} reduction_job;

enum { MOST_VECTORS = 4 };

UM_INLINE bool is_half(int dtype) { return dtype == UM_F16 || dtype == UM_BF16; }
UM_INLINE bool has_floats(int dtype) {
    return dtype == UM_F32 || dtype == UM_C64 || is_half(dtype);
}
UM_INLINE bool has_doubles(int dtype) { return dtype == UM_F64 || dtype == UM_C128; }
UM_INLINE bool is_complex(int dtype) { return dtype == UM_C64 || dtype == UM_C128; }

/* um_dtype_bytes, for the compiler to fold. */
UM_INLINE int element_bytes(int dtype) {
    return dtype == UM_I8 || dtype == UM_U8                        ? 1
           : dtype == UM_I16 || dtype == UM_U16 || is_half(dtype)  ? 2
           : dtype == UM_I32 || dtype == UM_U32 || dtype == UM_F32 ? 4
           : dtype == UM_C128                                      ? 16
                                                                   : 8;
}

/* Of memory. */
UM_INLINE int vector_bytes(int dtype) { return (int)sizeof(um_vec) / (is_half(dtype) ? 2 : 1); }

UM_INLINE um_uvec load(int dtype, bool is_one, const char *from) {
    if (is_half(dtype))
        return (um_uvec)(is_one ? (um_vec){um_load_float(from, dtype, 0)}
                                : um_vec_load_floats(from, dtype, 0));
    if (!is_one)
        return (um_uvec)um_vec_load(from);
    uint64_t words[2] = {0}; /* a wide load would stall on these narrow stores */
    memcpy(words, from, element_bytes(dtype));
    return (um_uvec)(u64s){words[0], words[1]};
}

UM_INLINE void store(int dtype, bool is_one, char *to, um_uvec total) {
    if (is_half(dtype))
        um_vec_store_some(to, dtype, 0, is_one ? 1 : UM_LANES, (um_vec)total);
    else
        memcpy(to, &total, is_one ? element_bytes(dtype) : vector_bytes(dtype));
}

UM_INLINE um_uvec sum(int dtype, um_uvec a, um_uvec b) {
    const int bytes = element_bytes(dtype);
    return has_floats(dtype)    ? (um_uvec)((um_vec)a + (um_vec)b)
           : has_doubles(dtype) ? (um_uvec)((f64s)a + (f64s)b)
           : bytes == 1         ? (um_uvec)((u8s)a + (u8s)b)
           : bytes == 2         ? (um_uvec)((u16s)a + (u16s)b)
           : bytes == 4         ? a + b
                                : (um_uvec)((u64s)a + (u64s)b);
}

UM_INLINE um_uvec product_of_parts(int dtype, um_uvec a, um_uvec b) {
    const int bytes = element_bytes(dtype);
    return has_floats(dtype)    ? (um_uvec)((um_vec)a * (um_vec)b)
           : has_doubles(dtype) ? (um_uvec)((f64s)a * (f64s)b)
           : bytes == 1         ? (um_uvec)((u8s)a * (u8s)b)
           : bytes == 2         ? (um_uvec)((u16s)a * (u16s)b)
           : bytes == 4         ? a * b
                                : (um_uvec)((u64s)a * (u64s)b);
}

/* (a.re b.re, a.re b.im) + (-a.im b.im, a.im b.re). */
UM_INLINE um_uvec complex_product(int dtype, um_uvec a, um_uvec b) {
    const int part = element_bytes(dtype) / 8; /* in lanes */
    um_uvec real = a, imaginary = a, swapped = b, sign = {0};
    UM_UNROLL
    for (int i = 0; i < UM_LANES; i++) {
        real[i] = a[i & ~part];
        imaginary[i] = a[i | part];
        swapped[i] = b[i ^ part];
        sign[i] = i % (2 * part) == part - 1 ? 1u << 31 : 0;
    }
    return sum(dtype, product_of_parts(dtype, real, b),
               product_of_parts(dtype, imaginary, swapped) ^ sign);
}

UM_INLINE um_ivec is_more(int dtype, um_uvec a, um_uvec b) {
    return has_floats(dtype) ? (um_vec)a > (um_vec)b
           : dtype == UM_F64 ? (um_ivec)((f64s)a > (f64s)b)
           : dtype == UM_I8  ? (um_ivec)((i8s)a > (i8s)b)
           : dtype == UM_U8  ? (um_ivec)((u8s)a > (u8s)b)
           : dtype == UM_I16 ? (um_ivec)((i16s)a > (i16s)b)
           : dtype == UM_U16 ? (um_ivec)((u16s)a > (u16s)b)
           : dtype == UM_I32 ? (um_ivec)a > (um_ivec)b
           : dtype == UM_U32 ? a > b
           : dtype == UM_I64 ? (um_ivec)((i64s)a > (i64s)b)
                             : (um_ivec)((u64s)a > (u64s)b);
}

UM_INLINE um_ivec is_nan(int dtype, um_uvec a) {
    /* NOLINTBEGIN(misc-redundant-expression) */
    return has_floats(dtype) ? (um_vec)a != (um_vec)a
           : dtype == UM_F64 ? (um_ivec)((f64s)a != (f64s)a)
                             : (um_ivec){0};
    /* NOLINTEND(misc-redundant-expression) */
}

UM_INLINE um_uvec combine(int dtype, int reduction, um_uvec total, um_uvec next) {
    if (reduction == UM_SUM)
        return sum(dtype, total, next);
    if (reduction == UM_PROD)
        return is_complex(dtype) ? complex_product(dtype, total, next)
                                 : product_of_parts(dtype, total, next);
    const um_ivec wins =
        reduction == UM_MAX ? is_more(dtype, next, total) : is_more(dtype, total, next);
    return um_vec_select(wins | is_nan(dtype, next), next, total);
}

/* Reduces `vectors` vectors from byte `at`, or if that is 0 one element. */
UM_INLINE void reduce_at(reduction_job job, int dtype, int reduction, int vectors, int64_t at) {
    const bool is_one = !vectors;
    const int step = vector_bytes(dtype), used = is_one ? 1 : vectors;
    um_uvec totals[MOST_VECTORS];
    UM_UNROLL
    for (int v = 0; v < used; v++)
        totals[v] = load(dtype, is_one, (const char *)job.sources[0] + at + v * step);
    for (int s = 1; s < job.source_count; s++) {
        const char *source = (const char *)job.sources[s] + at;
        UM_UNROLL
        for (int v = 0; v < used; v++)
            totals[v] =
                combine(dtype, reduction, totals[v], load(dtype, is_one, source + v * step));
    }
    const bool averages = reduction == UM_SUM && job.reduction == UM_AVG;
    UM_UNROLL
    for (int v = 0; v < used; v++) {
        if (averages && has_floats(dtype))
            totals[v] = (um_uvec)((um_vec)totals[v] / (float)job.source_count);
        if (averages && has_doubles(dtype))
            totals[v] = (um_uvec)((f64s)totals[v] / (double)job.source_count);
        store(dtype, is_one, job.out + at + v * step, totals[v]);
    }
}

UM_INLINE void reduce_all(reduction_job job, int dtype, int reduction) {
    const int64_t bytes = job.count * element_bytes(dtype), step = vector_bytes(dtype);
    int64_t at = 0;
    for (; at + MOST_VECTORS * step <= bytes; at += MOST_VECTORS * step)
        reduce_at(job, dtype, reduction, MOST_VECTORS, at);
    for (; at + step <= bytes; at += step)
        reduce_at(job, dtype, reduction, 1, at);
    for (; at < bytes; at += element_bytes(dtype))
        reduce_at(job, dtype, reduction, 0, at);
}

/* No ISA divides vectors of integers, but doubles cut to the same quotient up to 32 bits. */
UM_INLINE void divide_integers(reduction_job job, int dtype) {
    const double divisor = job.source_count;
    for (int64_t i = 0; i < job.count; i++) {
        void *total = job.out + i * element_bytes(dtype);
        if (dtype == UM_I8)
            *(int8_t *)total = (int8_t)(*(int8_t *)total / divisor);
        else if (dtype == UM_U8)
            *(uint8_t *)total = (uint8_t)(*(uint8_t *)total / divisor);
        else if (dtype == UM_I16)
            *(int16_t *)total = (int16_t)(*(int16_t *)total / divisor);
        else if (dtype == UM_U16)
            *(uint16_t *)total = (uint16_t)(*(uint16_t *)total / divisor);
        else if (dtype == UM_I32)
            *(int32_t *)total = (int32_t)(*(int32_t *)total / divisor);
        else if (dtype == UM_U32)
            *(uint32_t *)total = (uint32_t)(*(uint32_t *)total / divisor);
        else if (dtype == UM_I64)
            *(int64_t *)total /= job.source_count;
        else
            *(uint64_t *)total /= (uint64_t)job.source_count;
    }
}

UM_INLINE void reduce_as(reduction_job job, int dtype) {
    if (job.reduction == UM_PROD)
        reduce_all(job, dtype, UM_PROD);
    else if (job.reduction == UM_MAX && !is_complex(dtype))
        reduce_all(job, dtype, UM_MAX);
    else if (job.reduction == UM_MIN && !is_complex(dtype))
        reduce_all(job, dtype, UM_MIN);
    else
        reduce_all(job, dtype, UM_SUM);
    if (job.reduction == UM_AVG && !has_floats(dtype) && !has_doubles(dtype))
        divide_integers(job, dtype);
}

UM_INLINE void reduce(reduction_job job, int32_t dtype) {
    /* clang-format off */
    switch (dtype) {
    case UM_I8: reduce_as(job, UM_I8); break;
    case UM_U8: reduce_as(job, UM_U8); break;
    case UM_I16: reduce_as(job, UM_I16); break;
    case UM_U16: reduce_as(job, UM_U16); break;
    case UM_I32: reduce_as(job, UM_I32); break;
    case UM_U32: reduce_as(job, UM_U32); break;
    case UM_I64: reduce_as(job, UM_I64); break;
    case UM_U64: reduce_as(job, UM_U64); break;
    case UM_F16: reduce_as(job, UM_F16); break;
    case UM_BF16: reduce_as(job, UM_BF16); break;
    case UM_F32: reduce_as(job, UM_F32); break;
    case UM_F64: reduce_as(job, UM_F64); break;
    case UM_C64: reduce_as(job, UM_C64); break;
    case UM_C128: reduce_as(job, UM_C128); break;
    default: break; /* the API has refused it */
    }
    /* clang-format on */
}

#endif
