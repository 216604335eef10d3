/* The 16-bit conversions, on every value and on both sides of every rounding boundary. */
#include "core/floats.h"

#include <float.h>
#include <math.h>

#include "check.h"

typedef struct {
    const char *name;
    int fraction_bits, bias;
    uint16_t infinity;
    float (*widen)(uint16_t bits);
    uint16_t (*narrow)(float value);
} format;

enum { SIGN = 0x8000 };

/* From the standard's definition. Infinity's bits give the power of two that it stands in for. */
static double magnitude_of(const format *type, int bits) {
    int exponent = bits >> type->fraction_bits, fraction = bits & ((1 << type->fraction_bits) - 1);
    double significand = (exponent ? 1 : 0) + ldexp(fraction, -type->fraction_bits);
    return ldexp(significand, (exponent ? exponent : 1) - type->bias);
}

static bool widens(const format *type, uint16_t bits) {
    int magnitude = bits & ~SIGN;
    float found = type->widen(bits);
    if (magnitude > type->infinity)
        return isnan(found);
    double wanted = magnitude == type->infinity ? INFINITY : magnitude_of(type, magnitude);
    return fabsf(found) == wanted && !signbit(found) == !(bits & SIGN);
}

static bool narrows(const format *type, float value, int wanted) {
    return type->narrow(value) == wanted && type->narrow(-value) == (wanted | SIGN);
}

static bool rounds_around(const format *type, int bits) {
    double low = magnitude_of(type, bits), high = magnitude_of(type, bits + 1);
    float middle = (float)((low + high) / 2);
    return narrows(type, (float)low, bits) &&
           narrows(type, nextafterf((float)low, INFINITY), bits) &&
           narrows(type, nextafterf(middle, 0), bits) && narrows(type, middle, bits + bits % 2) &&
           narrows(type, nextafterf(middle, INFINITY), bits + 1) &&
           narrows(type, nextafterf((float)high, 0), bits + 1);
}

static void check_format(const format *type) {
    int bits = 0;
    while (bits <= UINT16_MAX && widens(type, (uint16_t)bits))
        bits++;
    CHECK_THAT(bits > UINT16_MAX, "%s %#x widens wrongly", type->name, bits);

    bits = 0;
    while (bits < type->infinity && rounds_around(type, bits))
        bits++;
    CHECK_THAT(bits == type->infinity, "rounding to %s is wrong above %#x", type->name, bits);
    CHECK(narrows(type, FLT_MAX, type->infinity));
    CHECK(narrows(type, INFINITY, type->infinity));

    /* Cutting off or rounding these fractions would give an infinity or a zero. */
    static const uint32_t nans[] = {0x7f800001, 0xff800001, 0x7fc00000, 0x7fffffff, 0xffffffff};
    for (int i = 0; i < UM_COUNT(nans); i++)
        CHECK(isnan(type->widen(type->narrow(um_bits_f32(nans[i])))));
}

static void check_arrays(void) {
    uint16_t narrow[3] = {0};
    float wide[2] = {0};
    um_store_float(narrow, UM_F16, 1, 1.5f);
    um_store_float(narrow, UM_BF16, 2, 1.5f);
    um_store_float(wide, UM_F32, 1, 1.5f);
    CHECK(narrow[0] == 0 && narrow[1] == 0x3e00 && narrow[2] == 0x3fc0 && wide[0] == 0);
    CHECK(um_load_float(narrow, UM_F16, 1) == 1.5f);
    CHECK(um_load_float(narrow, UM_BF16, 2) == 1.5f);
    CHECK(um_load_float(wide, UM_F32, 1) == 1.5f);
}

/* The functions are always inlined, so these give them an address. */
static float widen_f16(uint16_t bits) { return um_f16_to_f32(bits); }
static float widen_bf16(uint16_t bits) { return um_bf16_to_f32(bits); }
static uint16_t narrow_f16(float value) { return um_f32_to_f16(value); }
static uint16_t narrow_bf16(float value) { return um_f32_to_bf16(value); }

int main(void) {
    check_format(&(format){"f16", 10, 15, 0x7c00, widen_f16, narrow_f16});
    check_format(&(format){"bf16", 7, 127, 0x7f80, widen_bf16, narrow_bf16});
    check_arrays();
    return report_checks();
}
