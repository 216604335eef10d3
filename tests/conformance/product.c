#include "product.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "bounds.h"

/* In multiply-adds. Beyond the first, only a sample of the outputs is computed in f64. */
enum { WHOLE_WORK = 32 << 20, SAMPLE_WORK = 16 << 20 };
enum { NORM_OUTPUTS = 256 }; /* the bound on the norm holds from this many */

/* A sample begins with a diagonal, so that it meets every row and every output. */
static answers choose_answers(int64_t rows, int64_t outputs, int64_t depth, random_source *random) {
    int64_t diagonal = um_max(rows, outputs);
    bool whole = rows * outputs * depth <= WHOLE_WORK || rows == 1;
    answers chosen = {.count = whole ? rows * outputs : diagonal + SAMPLE_WORK / depth,
                      .outputs = outputs};
    chosen.list = allocate_zeroed(chosen.count * (int64_t)sizeof(answer));
    for (int64_t i = 0; i < chosen.count; i++) {
        int64_t row = i < diagonal ? i % rows : random_below(random, rows);
        chosen.list[i].index = whole ? i : row * outputs + i % outputs;
    }
    return chosen;
}

static void add_pair(const product *given, const float *in, int64_t pair, int64_t output,
                     answer *wanted) {
    int64_t expert = given->experts ? given->experts[pair] : 0, n = given->n, k = given->k;
    if (expert < 0)
        return;
    int64_t depth = given->backward ? n : k, step = given->backward ? k : 1;
    int64_t first = expert * n * k + output * (given->backward ? 1 : k);
    const float *x = in + pair / given->pairs_per_input * depth, *w = given->weight.values;
    double sum = given->bias.dtype ? array_get(&given->bias, expert * n + output) : 0;
    double magnitude = fabs(sum);
    for (int64_t d = 0; d < depth; d++) {
        double term = (double)x[d] * w[first + d * step];
        sum += term;
        magnitude += fabs(term);
    }
    wanted->value += sum;
    wanted->magnitude += magnitude;
}

answers product_answers(const product *given, random_source *random) {
    int64_t outputs = given->backward ? given->k : given->n, pairs = given->pairs_per_output;
    int64_t depth = pairs * (given->backward ? given->n : given->k);
    answers wanted = choose_answers(given->rows, outputs, depth, random);
    host_array in = array_new_like(&given->in, UM_F32);
    for (int64_t i = 0; i < in.count; i++)
        array_set(&in, i, array_get(&given->in, i));
    for (answer *each = wanted.list; each < wanted.list + wanted.count; each++)
        for (int64_t j = 0; j < pairs; j++)
            add_pair(given, in.values, each->index / outputs * pairs + j, each->index % outputs,
                     each);
    free(in.values);
    return wanted;
}

static bool element_is_right(int32_t dtype, bool exact, float found, const answer *wanted) {
    if (isnan(wanted->value))
        return isnan(found);
    /* Where f16 is subnormal, even the correctly rounded answer may be outside the bound. */
    if (found == rounded(dtype, (float)wanted->value))
        return true;
    return !exact &&
           fabs(found - wanted->value) <= 2 * product_tolerance(dtype) * wanted->magnitude;
}

bool product_is_right(const answers *wanted, const host_array *out, bool exact) {
    error_norm error = {0};
    for (const answer *each = wanted->list; each < wanted->list + wanted->count; each++) {
        float found = array_get(out, each->index);
        if (!element_is_right(out->dtype, exact, found, each))
            return fail_because("row %" PRId64 ", output %" PRId64
                                " is %.9g, not %.9g; its terms add up to %.3g in magnitude",
                                each->index / wanted->outputs, each->index % wanted->outputs, found,
                                each->value, each->magnitude);
        if (!isnan(found) && each->magnitude > 0)
            error_add(&error, found, each->value);
    }
    return error.count < NORM_OUTPUTS ||
           require_norm("the output", error, product_tolerance(out->dtype));
}
