/* Numbers and dense operands of the four dtypes of sparse algebra. */
#include <inttypes.h>
#include <math.h>

#include "sparse_matrix.h"

static bool is_single(int32_t dtype) { return dtype == UM_F32 || dtype == UM_C64; }

static double complex from_parts(double real, double imaginary) {
    const union {
        double parts[2];
        double complex number;
    } both = {{real, imaginary}};
    return both.number;
}

double complex number_rounded(int32_t dtype, double complex value) {
    double parts[2] = {creal(value), is_complex(dtype) ? cimag(value) : 0};
    /* Volatile, since compilers have dropped such a round trip when making vectors of it. */
    for (int i = 0; i < 2 && is_single(dtype); i++) {
        const volatile float narrow = (float)parts[i];
        parts[i] = narrow;
    }
    return from_parts(parts[0], parts[1]);
}

static double random_part(bool exact, random_source *random) {
    static const double integers[] = {-3, -2, -1, 1, 2, 3};
    if (exact)
        return integers[random_below(random, UM_COUNT(integers))];
    const double coarse = random_normal(random);
    return coarse + (double)(random_bits(random) >> 11 | 1) * 0x1p-69;
}

double complex number_random(int32_t dtype, bool exact, random_source *random) {
    const double real = random_part(exact, random);
    const double imaginary = is_complex(dtype) ? random_part(exact, random) : 0;
    return number_rounded(dtype, from_parts(real, imaginary));
}

double complex alpha_numbered(int32_t dtype, int number) {
    const double complex alphas[] = {1, from_parts(-2, 1), 1, 0.5, from_parts(3, -2)};
    return number_rounded(dtype, alphas[number % 29 % UM_COUNT(alphas)]);
}

double complex beta_numbered(int32_t dtype, int number) {
    const double complex betas[] = {0, 1, from_parts(0, 2), from_parts(-0.5, -1), 0, -2};
    return number_rounded(dtype, betas[(number + number / 5) % UM_COUNT(betas)]);
}

static double get_part(const host_array *array, int64_t at) {
    return is_single(array->dtype) ? ((const float *)array->values)[at]
                                   : ((const double *)array->values)[at];
}

static void set_part(const host_array *array, int64_t at, double part) {
    if (is_single(array->dtype))
        ((float *)array->values)[at] = (float)part;
    else
        ((double *)array->values)[at] = part;
}

double complex array_number(const host_array *array, int64_t index) {
    if (!is_complex(array->dtype))
        return get_part(array, index);
    return from_parts(get_part(array, 2 * index), get_part(array, 2 * index + 1));
}

void array_set_number(const host_array *array, int64_t index, double complex value) {
    set_part(array, is_complex(array->dtype) ? 2 * index : index, creal(value));
    if (is_complex(array->dtype))
        set_part(array, 2 * index + 1, cimag(value));
}

static bool is_nan(double complex value) { return isnan(creal(value)) || isnan(cimag(value)); }

bool require_close(const char *name, int64_t index, double complex found, double complex wanted,
                   double slack) {
    if (is_nan(wanted) ? is_nan(found) : found == wanted || cabs(found - wanted) <= slack)
        return true;
    return fail_because("%s[%" PRId64 "] is %.17g%+.17gi, not within %.3g of %.17g%+.17gi", name,
                        index, creal(found), cimag(found), slack, creal(wanted), cimag(wanted));
}

bool suite_has_dtype(const test_suite *suite, int32_t dtype) {
    return is_single(dtype) || !suite_lacks_doubles(suite);
}

test_operand dense_random(const char *name, operand_role role, int32_t dtype, int64_t rows,
                          int64_t columns, bool exact, random_source *random) {
    host_array array = array_new(dtype, columns == A_VECTOR ? 1 : 2, (int64_t[]){rows, columns});
    for (int64_t i = 0; i < array.count; i++)
        array_set_number(&array, i, number_random(dtype, exact, random));
    return (test_operand){name, role, array};
}

um_tensor dense_transposed(const um_tensor *tensor) {
    um_tensor turned = *tensor;
    for (int d = 0; d < tensor->ndim; d++) {
        turned.shape[d] = tensor->shape[tensor->ndim - 1 - d];
        turned.strides[d] = tensor->strides[tensor->ndim - 1 - d];
    }
    return turned;
}
