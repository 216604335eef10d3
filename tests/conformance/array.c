#include "array.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void stop(const char *why) {
    printf("cannot go on: %s\n", why);
    exit(EXIT_FAILURE);
}

void require_ok(um_status status) {
    if (status != UM_OK)
        stop(um_last_error());
}

void *allocate_zeroed(int64_t bytes) {
    void *memory = calloc(1, (size_t)um_max(bytes, 1));
    if (!memory)
        stop("out of host memory");
    return memory;
}

host_array array_new(int32_t dtype, int32_t ndim, const int64_t *shape) {
    host_array array = {.dtype = dtype, .ndim = ndim, .count = 1};
    for (int d = 0; d < ndim; d++) {
        array.shape[d] = shape[d];
        array.count *= shape[d];
    }
    array.values = allocate_zeroed(array_bytes(&array));
    return array;
}

int64_t array_integer(const host_array *array, int64_t index) {
    uint64_t bits = array_bits(array, index);
    return array->dtype == UM_I32 ? (int32_t)bits : (int64_t)bits;
}

void array_set_integer(const host_array *array, int64_t index, int64_t value) {
    if (array->dtype == UM_I32)
        ((int32_t *)array->values)[index] = (int32_t)value;
    else
        ((int64_t *)array->values)[index] = value;
}

float rounded(int32_t dtype, float value) {
    if (dtype == UM_F32)
        return value;
    return dtype == UM_F16 ? um_f16_to_f32(um_f32_to_f16(value))
                           : um_bf16_to_f32(um_f32_to_bf16(value));
}

float neighbour(int32_t dtype, float value, int steps) {
    if (dtype == UM_F32)
        return um_bits_f32(um_f32_bits(value) + (uint32_t)steps);
    return dtype == UM_F16 ? um_f16_to_f32((uint16_t)(um_f32_to_f16(value) + steps))
                           : um_bf16_to_f32((uint16_t)(um_f32_to_bf16(value) + steps));
}

um_tensor array_tensor(const host_array *array) {
    return um_tensor_dense(array->values, (um_device){0}, array->dtype, array->ndim, array->shape);
}

uint64_t array_bits(const host_array *array, int64_t index) {
    int64_t bytes = um_dtype_bytes(array->dtype);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array->values + index * bytes, (size_t)um_min(bytes, sizeof bits));
    return bits;
}

static bool holds_nan(const host_array *array, int64_t index) {
    if (array->dtype == UM_F64)
        return isnan(((const double *)array->values)[index]);
    return array->dtype <= UM_BF16 && isnan(array_get(array, index));
}

/* A complex array as the real one of its parts. */
static host_array parts_of(const host_array *array) {
    return (host_array){array->dtype == UM_C64 ? UM_F32 : UM_F64, .count = 2 * array->count,
                        .values = array->values};
}

int64_t array_difference(const host_array *a, const host_array *b, int64_t start) {
    if (!start && memcmp(a->values, b->values, (size_t)array_bytes(a)) == 0)
        return -1;
    if (a->dtype == UM_C64 || a->dtype == UM_C128) {
        const host_array a_parts = parts_of(a), b_parts = parts_of(b);
        const int64_t part = array_difference(&a_parts, &b_parts, 2 * start);
        return part < 0 ? -1 : part / 2;
    }
    for (int64_t i = start; i < a->count; i++)
        if (array_bits(a, i) != array_bits(b, i) && !(holds_nan(a, i) && holds_nan(b, i)))
            return i;
    return -1;
}

void array_repeat_first(const host_array *array) {
    char *values = array->values;
    for (int64_t i = 1; i < array->shape[0]; i++) {
        int64_t slice = array_bytes(array) / array->shape[0];
        memcpy(values + i * slice, values, (size_t)slice);
    }
}

bool array_repeats_first(const host_array *array) {
    if (!array->count || !array->ndim)
        return false;
    const char *values = array->values;
    int64_t slice = array_bytes(array) / array->shape[0];
    return memcmp(values, values + slice, (size_t)(array_bytes(array) - slice)) == 0;
}

random_source random_seeded(const char *name) {
    random_source random = {0};
    for (; *name; name++)
        random.state = random_bits(&random) + (uint8_t)*name;
    return random;
}

/* SplitMix64. */
uint64_t random_bits(random_source *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t random_below(random_source *random, int64_t limit) {
    return (int64_t)(random_bits(random) % (uint64_t)limit);
}

float random_between(random_source *random, float low, float high) {
    return low + (high - low) * (float)(random_bits(random) >> 40) * 0x1p-24f;
}

float random_normal(random_source *random) {
    uint64_t bits = random_bits(random);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((float)sum * 0x1p-16f - 2) * 1.7320508f; /* four uniforms have a variance of 1/3 */
}

void random_fill_bytes(random_source *random, const host_array *array) {
    int64_t bytes = array_bytes(array);
    for (int64_t i = 0; i < bytes; i += 8) {
        uint64_t bits = random_bits(random);
        memcpy((char *)array->values + i, &bits, (size_t)um_min(8, bytes - i));
    }
}
