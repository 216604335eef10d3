/* The integer reciprocal against the host's IEEE division. */
#include <math.h>

#include "../check.h"
#include "core/base.h"
#include "kernel/vendor/opencl_reciprocal.h"

static bool agrees(uint32_t bits) {
    union {
        uint32_t bits;
        float value;
    } given = {bits}, found = {um_reciprocal_bits(bits)}, exact = {.value = 1.0f / given.value};
    return found.bits == exact.bits || (isnan(found.value) && isnan(exact.value));
}

int main(void) {
    for (uint32_t top = 0; top < 512; top++) {
        /* Every mantissa where the input or the result may be subnormal, and in one usual binade.
         */
        uint32_t step = top == 0 || top == 127 || top == 253 || top == 254 ? 1 : 1021, wrong = 0;
        for (uint32_t mantissa = 0; mantissa < 1 << 23; mantissa += step)
            wrong += !agrees(top << 23 | mantissa);
        wrong += !agrees(top << 23 | 0x7fffff);
        CHECK_THAT(!wrong, "%u are wrong with sign and exponent %#x", wrong, top);
    }
    return report_checks();
}
