/* The small float types as their specifications define them, sharing nothing with the library. */
#ifndef UM_TESTS_SMALL_FLOAT_MODEL_H
#define UM_TESTS_SMALL_FLOAT_MODEL_H

#include <math.h>

typedef struct {
    int exponent_bits, mantissa_bits;
    int largest_code; /* the positive codes beyond it are NaN, or the first of them infinity */
    int has_infinity;
} float_model;

#define E2M1_MODEL ((float_model){2, 1, 0x07, 0})
#define E4M3_MODEL ((float_model){4, 3, 0x7e, 0})
#define E5M2_MODEL ((float_model){5, 2, 0x7b, 1})

static inline int model_sign(float_model type) {
    return 1 << (type.exponent_bits + type.mantissa_bits);
}

static inline float model_value(float_model type, int code) {
    int magnitude = code % model_sign(type), steps = 1 << type.mantissa_bits;
    int exponent = magnitude / steps, bias = (1 << (type.exponent_bits - 1)) - 1;
    float fraction = (float)(magnitude % steps) / (float)steps;
    float value = exponent ? ldexpf(1 + fraction, exponent - bias) : ldexpf(fraction, 1 - bias);
    if (magnitude > type.largest_code)
        value = type.has_infinity && magnitude == type.largest_code + 1 ? INFINITY : NAN;
    return code & model_sign(type) ? -value : value;
}

/* Tries every finite code. A tie goes to the even one, and a NaN to the largest. */
static inline int model_nearest(float_model type, float value) {
    double wanted = fminf(fabsf(value), model_value(type, type.largest_code)), least = INFINITY;
    int best = 0;
    for (int code = 0; code <= type.largest_code; code++) {
        double distance = fabs(model_value(type, code) - wanted);
        if (distance < least || (distance == least && code % 2 == 0)) {
            least = distance;
            best = code;
        }
    }
    best = isnan(value) ? type.largest_code : best;
    return signbit(value) ? best | model_sign(type) : best;
}

#endif
