/* The 4- and 8-bit conversions and the MX scale rule, against searches of every code. */
#include "core/floats.h"

#include "check.h"
#include "quant/small_floats.h"
#include "small_float_model.h"

static bool is_same(float found, float wanted) {
    return isnan(wanted) ? isnan(found) : um_f32_bits(found) == um_f32_bits(wanted);
}

static void check_decoding(int format, float_model model) {
    for (int code = 0; code < 2 * model_sign(model); code++)
        CHECK_THAT(is_same(um_element_to_f32(format, (uint32_t)code), model_value(model, code)),
                   "format %d decodes code %#x wrongly", format, code);
}

static bool encodes(int format, float_model model, uint32_t bits) {
    float value = um_bits_f32(bits);
    uint32_t found = um_small_float_encode(um_element_type(format), value);
    uint32_t wanted = (uint32_t)model_nearest(model, value);
    return found == wanted ||
           CHECK_THAT(false, "format %d encodes %a as %#x, not %#x", format, value, found, wanted);
}

/* Every value and every tie has at most four bits of mantissa, so these are on and beside them all,
 * in every binade and with both signs. */
static void check_encoding(int format, float_model model) {
    bool holds = true;
    for (uint32_t top = 0; top < 1 << 14 && holds; top++)
        for (uint32_t step = 0; step < 3 && holds; step++)
            holds = encodes(format, model, (top << 18) + step - 1);
    CHECK(holds);
}

/* Rounding up gives the least scale that does not clip; rounding down, the least that brings the
 * greatest value into the type's top binade or below. */
static uint32_t searched_scale(float_model model, float greatest, bool rounds_down) {
    float largest = model_value(model, model.largest_code);
    if (!isfinite(greatest))
        return 255;
    int scale = 0;
    while (rounds_down ? greatest >= ldexp(2, ilogbf(largest) + scale - 127)
                       : greatest > ldexp(largest, scale - 127))
        scale++;
    return (uint32_t)scale;
}

static void check_scale_rule(int format, float_model model, bool rounds_down) {
    bool holds = true;
    for (uint32_t i = 1; i < 3 << 11 && holds; i++) {
        uint32_t bits = (i / 3 << 20) + i % 3 - 1;
        uint32_t found = um_mx_scale(um_element_type(format), bits, rounds_down);
        uint32_t wanted = searched_scale(model, um_bits_f32(bits), rounds_down);
        holds = found == wanted &&
                (found == 255 || um_mx_reciprocal(found) == ldexp(1, 127 - (int)found));
        if (!holds)
            printf("format %d gives %a the scale %u, not %u\n", format, um_bits_f32(bits), found,
                   wanted);
    }
    CHECK(holds);
}

static void check_format(int format, float_model model) {
    check_decoding(format, model);
    check_encoding(format, model);
    check_scale_rule(format, model, false);
    check_scale_rule(format, model, true);
}

int main(void) {
    /* The models themselves, at values that the specifications list. */
    CHECK(model_value(E2M1_MODEL, 1) == 0.5f && model_value(E2M1_MODEL, 15) == -6);
    CHECK(model_value(E4M3_MODEL, 1) == 0x1p-9f && model_value(E4M3_MODEL, 0x7e) == 448);
    CHECK(model_value(E5M2_MODEL, 1) == 0x1p-16f && model_value(E5M2_MODEL, 0x7b) == 57344);

    check_format(UM_KERNEL_MXFP4, E2M1_MODEL);
    check_format(UM_KERNEL_MXFP8_E4M3, E4M3_MODEL);
    check_format(UM_KERNEL_MXFP8_E5M2, E5M2_MODEL);
    for (int code = 0; code < 256; code++)
        CHECK_THAT(
            is_same(um_e8m0_to_f32((uint32_t)code), code == 255 ? NAN : ldexpf(1, code - 127)),
            "e8m0 code %d decodes wrongly", code);
    return report_checks();
}
