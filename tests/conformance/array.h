/* Dense arrays on the host, and seeded values to fill them with. */
#ifndef UM_TESTS_ARRAY_H
#define UM_TESTS_ARRAY_H

#include "core/floats.h"
#include "unmoat/unmoat.h"

/* A zeroed one is absent. */
typedef struct {
    int32_t dtype, ndim;
    int64_t shape[4], count;
    void *values;
} host_array;

/* These end the program on failure: the test itself cannot go on. */
void require_ok(um_status status);
void *allocate_zeroed(int64_t bytes);

/* Filled with zeros. Free `values`. */
host_array array_new(int32_t dtype, int32_t ndim, const int64_t *shape);

UM_INLINE host_array array_new_flat(int32_t dtype, int64_t count) {
    return array_new(dtype, 1, &count);
}
UM_INLINE host_array array_new_like(const host_array *array, int32_t dtype) {
    return array_new(dtype, array->ndim, array->shape);
}
UM_INLINE int64_t array_bytes(const host_array *array) {
    return array->count * um_dtype_bytes(array->dtype);
}
UM_INLINE float array_get(const host_array *array, int64_t index) {
    return um_load_float(array->values, array->dtype, index);
}
UM_INLINE void array_set(const host_array *array, int64_t index, float value) {
    um_store_float(array->values, array->dtype, index, value);
}

/* For i32 and i64. */
int64_t array_integer(const host_array *array, int64_t index);
void array_set_integer(const host_array *array, int64_t index, int64_t value);

/* The nearest value of a float dtype. */
float rounded(int32_t dtype, float value);
/* The number `steps` places further from zero than `value`, in `dtype`. */
float neighbour(int32_t dtype, float value, int steps);

/* A dense view of it on the CPU. */
um_tensor array_tensor(const host_array *array);
/* Of a c128, those of the real part. */
uint64_t array_bits(const host_array *array, int64_t index);

/* The first index from `start` at which the bits differ, or -1. Any NaN equals any NaN. */
int64_t array_difference(const host_array *a, const host_array *b, int64_t start);

/* Makes every slice along the first dimension a copy of the first. */
void array_repeat_first(const host_array *array);
bool array_repeats_first(const host_array *array);

typedef struct {
    uint64_t state;
} random_source;

/* Seeded by a case's name, so that its data depends on no other case. */
random_source random_seeded(const char *name);
uint64_t random_bits(random_source *random);
int64_t random_below(random_source *random, int64_t limit);
float random_between(random_source *random, float low, float high);
/* Close to normal, with a variance of 1, and never beyond 3.5. */
float random_normal(random_source *random);
void random_fill_bytes(random_source *random, const host_array *array);

#endif
