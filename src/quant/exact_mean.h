/* The nested offset: the mean of the scales, summed exactly and rounded once, so that it depends
 * on neither order nor device. Integers only, since some GPUs have no f64. Host code and kernels
 * both include this file. */
#ifndef UM_QUANT_EXACT_MEAN_H
#define UM_QUANT_EXACT_MEAN_H

#define UM_SUM_LIMBS 12
#define UM_SUM_LIMB_BITS 24

/* The sum of limb[i] * 2^(24 i - 149). Carries wait in the upper 40 bits of each limb, so sums
 * merge limb by limb and hold 2^39 values. */
typedef struct {
    uint64_t limb[UM_SUM_LIMBS];
} um_exact_sum;

/* What an f32 adds to limb `first` and to the next. */
typedef struct {
    uint32_t first, low, high;
} um_exact_term;

/* The scales of blocks with no finite size count as zero. */
UM_INLINE um_exact_term um_exact_split(uint32_t bits) {
    bits = bits >> 23 >= 255 ? 0 : bits;
    uint32_t exponent = bits >> 23, place = exponent ? exponent - 1 : 0;
    uint64_t value = (uint64_t)((bits & 0x7fffff) | (exponent ? 0x800000 : 0))
                     << place % UM_SUM_LIMB_BITS;
    um_exact_term term = {place / UM_SUM_LIMB_BITS, (uint32_t)value & 0xffffff,
                          (uint32_t)(value >> UM_SUM_LIMB_BITS)};
    return term;
}

/* Adds the f32 with these bits. */
UM_INLINE void um_exact_add(um_exact_sum *sum, uint32_t bits) {
    um_exact_term term = um_exact_split(bits);
    sum->limb[term.first] += term.low;
    sum->limb[term.first + 1] += term.high;
}

/* The bits of the f32 nearest to sum / count, ties to even; 0 for a count of 0. */
UM_INLINE uint32_t um_exact_mean(um_exact_sum sum, uint64_t count) {
    if (!count)
        return 0;
    for (int i = 0; i + 1 < UM_SUM_LIMBS; i++) {
        sum.limb[i + 1] += sum.limb[i] >> UM_SUM_LIMB_BITS;
        sum.limb[i] &= 0xffffff;
    }
    /* Long division, until the quotient has more bits than an f32 keeps. */
    uint64_t quotient = 0, remainder = 0, inexact = 0;
    int next = UM_SUM_LIMBS;
    while (next > 0 && !sum.limb[next - 1])
        next--;
    while (next > 0 && !(quotient >> UM_SUM_LIMB_BITS)) {
        uint64_t dividend = (remainder << UM_SUM_LIMB_BITS) + sum.limb[--next];
        quotient = (quotient << UM_SUM_LIMB_BITS) + dividend / count;
        remainder = dividend % count;
    }
    int place = next * UM_SUM_LIMB_BITS;
    for (int i = 0; i < UM_SUM_LIMBS; i++)
        inexact |= i < next ? sum.limb[i] : 0;
    /* Append a rounding bit, then drop bits until 24 and that one are left. */
    uint64_t halfway = 2 * remainder >= count;
    inexact |= 2 * remainder - halfway * count;
    quotient = 2 * quotient + halfway;
    for (int step = 16; step; step /= 2)
        if (quotient >> (24 + step)) {
            inexact |= quotient & ((1u << step) - 1);
            quotient >>= step;
            place += step;
        }
    uint32_t significand = (uint32_t)(quotient >> 1);
    significand += (quotient & 1) && (inexact || (significand & 1));
    /* The significand's leading bit adds the one that the exponent field lacks. */
    return ((uint32_t)place << 23) + significand;
}

#endif
