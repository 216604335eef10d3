/* The nested offset is the correctly rounded mean, whatever the order and grouping of the sum. */
#include <float.h>
#include <math.h>

#include "check.h"
#include "core/floats.h"
#include "quant/exact_mean.h"

typedef unsigned __int128 wide;

/* Values whose exponents lie this close together can be summed in 128 bits. */
enum { WINDOW = 80, MOST_VALUES = 300, TRIALS = 20000, LARGEST_EXPONENT = 254 };

static uint32_t random_below(uint32_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(state >> 33) % limit;
}

static um_exact_sum sum_of(const float *values, int count) {
    um_exact_sum sum = {{0}};
    for (int i = 0; i < count; i++)
        um_exact_add(&sum, um_f32_bits(values[i]));
    return sum;
}

static float mean_of(const float *values, int count) {
    return um_bits_f32(um_exact_mean(sum_of(values, count), (uint64_t)count));
}

static wide in_units(double value, int unit) { return (wide)ldexp(value, -unit); }

/* Whether sum / count lies between the midpoints on each side of `mean`, or on one if it is even.
 */
static bool is_nearest(float mean, wide sum, int count, int unit) {
    double below = nextafterf(mean, 0),
           above = mean == FLT_MAX ? 0x1p128 : nextafterf(mean, INFINITY);
    wide low = in_units((below + mean) / 2, unit) * (wide)count;
    wide high = in_units((above + mean) / 2, unit) * (wide)count;
    return um_f32_bits(mean) % 2 ? low < sum && sum < high : low <= sum && sum <= high;
}

static bool merges(const float *values, int count, float mean) {
    int split = (int)random_below((uint32_t)count);
    um_exact_sum sum = sum_of(values + split, count - split), rest = {{0}};
    while (split--)
        um_exact_add(&rest, um_f32_bits(values[split]));
    for (int i = 0; i < UM_SUM_LIMBS; i++)
        sum.limb[i] += rest.limb[i];
    return um_exact_mean(sum, (uint64_t)count) == um_f32_bits(mean);
}

/* Few values of one size often tie; many of different sizes carry between limbs. */
static bool random_trial(int trial) {
    uint32_t lowest = random_below(LARGEST_EXPONENT + 1), spread = trial % 2 ? WINDOW : 2;
    int count = 1 + (int)random_below(trial % 3 ? 4 : MOST_VALUES);
    int unit = (int)lowest - 150 - 12; /* fine enough for the midpoints round the least mean */
    float values[MOST_VALUES];
    wide sum = 0;
    for (int i = 0; i < count; i++) {
        uint32_t exponent = (uint32_t)um_min(lowest + random_below(spread), LARGEST_EXPONENT);
        values[i] = um_bits_f32(exponent << 23 | random_below(1 << 23));
        sum += in_units(values[i], unit);
    }
    float mean = mean_of(values, count);
    return is_nearest(mean, sum, count, unit) && merges(values, count, mean);
}

static void check_edges(void) {
    CHECK(mean_of(NULL, 0) == 0);
    CHECK(mean_of((float[]){0, 0, 0}, 3) == 0);
    CHECK(mean_of((float[]){FLT_MAX, FLT_MAX, FLT_MAX}, 3) == FLT_MAX);
    CHECK(mean_of((float[]){FLT_TRUE_MIN, 0}, 2) == 0);
    CHECK(mean_of((float[]){3 * FLT_TRUE_MIN, 0}, 2) == 2 * FLT_TRUE_MIN);
    CHECK(mean_of((float[]){FLT_MIN, FLT_MIN - FLT_TRUE_MIN}, 2) == FLT_MIN);
    /* A tie goes to the even neighbour, unless the least bit, far below, breaks it. */
    CHECK(mean_of((float[]){0x1p120f, 0x1p96f, 0, 0}, 4) == 0x1p118f);
    CHECK(mean_of((float[]){0x1p120f, 0x1p96f, FLT_TRUE_MIN, 0}, 4) == 0x1.000002p118f);
    /* The scales of blocks with an infinity, or of only NaNs. */
    CHECK(mean_of((float[]){8, INFINITY, NAN, -FLT_MAX}, 4) == 2);
}

static void check_most_values(float value) {
    um_exact_sum sum = sum_of(&value, 1);
    for (int i = 0; i < UM_SUM_LIMBS; i++)
        sum.limb[i] *= ((uint64_t)1 << 39) - 1;
    CHECK_THAT(um_exact_mean(sum, ((uint64_t)1 << 39) - 1) == um_f32_bits(value),
               "the mean of 2^39 - 1 copies of %a is wrong", value);
}

int main(void) {
    int trial = 0;
    while (trial < TRIALS && random_trial(trial))
        trial++;
    CHECK_THAT(trial == TRIALS, "random trial %d has the wrong mean", trial);
    check_edges();
    check_most_values(FLT_MAX);
    check_most_values(0x1.fffffep-6f);
    check_most_values(FLT_TRUE_MIN);
    return report_checks();
}
