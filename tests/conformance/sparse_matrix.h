/* What the sparse cases share: seeded matrices on the host, their arrays as a case's operands, and
 * analyses.
 *
 * A case makes a host_matrix, and puts it among its operands with matrix_store. Its `invoke` gets
 * the um_sparse from matrix_view, and its `judge` reads results with matrix_read. The suite then
 * gives it canaries, a garbage workspace, and a second run on the case's view of every array. */
#ifndef UM_TESTS_SPARSE_MATRIX_H
#define UM_TESTS_SPARSE_MATRIX_H

#include <complex.h>
#include <math.h>

#include "suite.h"

/* Numbers */

UM_INLINE bool is_complex(int32_t dtype) { return dtype == UM_C64 || dtype == UM_C128; }
UM_INLINE double unit_roundoff(int32_t dtype) {
    return dtype == UM_F32 || dtype == UM_C64 ? 0x1p-24 : 0x1p-53;
}
UM_INLINE um_scalar scalar_of(double complex value) {
    return (um_scalar){creal(value), cimag(value)};
}
/* The nearest that a dtype holds; a real one drops the imaginary part. */
double complex number_rounded(int32_t dtype, double complex value);
/* Never 0. The parts of an `exact` one are integers from -3 to 3, and otherwise normal. */
double complex number_random(int32_t dtype, bool exact, random_source *random);

/* Small factors that keep exact values exact. Number 0 gives an alpha of 1 and a beta of 0. */
double complex alpha_numbered(int32_t dtype, int number);
double complex beta_numbered(int32_t dtype, int number);

/* From |value| to 1.42 times that, and much quicker. */
UM_INLINE double size_of(double complex value) { return fabs(creal(value)) + fabs(cimag(value)); }
/* The most by which two scaled sums of `terms` products, whose sizes add up to `size`, differ. */
UM_INLINE double sum_slack(int32_t dtype, int64_t terms, double size) {
    return 2 * (double)(terms + 8) * unit_roundoff(dtype) * size;
}

/* For f32, f64, c64 and c128. */
double complex array_number(const host_array *array, int64_t index);
void array_set_number(const host_array *array, int64_t index, double complex value);

/* That |found - wanted| <= slack. A NaN matches only a NaN. */
bool require_close(const char *name, int64_t index, double complex found, double complex wanted,
                   double slack);

/* Whether the suite's device has this dtype. Leave out the cases of one that it lacks. */
bool suite_has_dtype(const test_suite *suite, int32_t dtype);

/* Dense operands */

enum { A_VECTOR = -1 };

/* [rows, columns] of number_random, or [rows] if columns is A_VECTOR. */
test_operand dense_random(const char *name, operand_role role, int32_t dtype, int64_t rows,
                          int64_t columns, bool exact, random_source *random);
/* For an operand that is stored in the other order. VIEW_TRANSPOSED turns all of a case's. */
um_tensor dense_transposed(const um_tensor *tensor);

/* Matrices on the host */

typedef struct {
    int64_t row, column;
    double complex value;
    double slack; /* in an answer, the error allowed */
} host_entry;

/* Start one as {rows, columns}, and free `entries`. */
typedef struct {
    int64_t rows, columns, count, room;
    host_entry *entries;
} host_matrix;

typedef enum {
    PATTERN_EMPTY,
    PATTERN_EMPTY_ROWS, /* uniform, but for runs of up to a third of the rows, and both ends */
    PATTERN_UNIFORM,    /* 0 to twice per_row in a row, anywhere */
    PATTERN_BANDED,     /* per_row around the diagonal */
    PATTERN_STENCIL,    /* five points on a square grid; per_row is not used */
    PATTERN_POWER_LAW,  /* mostly short rows, a few long ones, and one that is full */
    PATTERN_DENSE
} matrix_pattern;

/* Without these a matrix is canonical, by rows, and its values are exact. */
enum {
    WITH_RANDOM_VALUES = 1,
    WITH_DUPLICATES = 2, /* side by side, unless shuffled */
    WITH_SHUFFLING = 4,
    WITH_STORED_ZEROS = 8
};

typedef struct {
    matrix_pattern pattern;
    int64_t rows, columns, per_row;
    uint32_t traits;
} matrix_spec;

/* Its values are those of `dtype`. */
host_matrix matrix_new(matrix_spec spec, int32_t dtype, random_source *random);
void matrix_append(host_matrix *matrix, host_entry entry);
/* These change it in place. The sort is stable, by row and then by column. */
void matrix_transpose(host_matrix *matrix, bool conjugate);
void matrix_sort(host_matrix *matrix);
/* Sorts, and adds up the values and slacks of duplicates. It rounds to no dtype. */
void matrix_sum_duplicates(host_matrix *matrix);

/* The same positions in the same order, with values within the slacks of `wanted`. */
bool require_same_matrix(const char *name, const host_matrix *found, const host_matrix *wanted);

/* Matrices as operands */

typedef enum { AS_STORED, AS_TRANSPOSED, AS_ADJOINT } matrix_turn;

typedef struct {
    int32_t format, dtype, index_dtype; /* the format is that of the arrays, before the turn */
    matrix_turn turn;
    bool promised; /* its flags claim all of GROUPED, SORTED and CANONICAL that hold */
    /* With NaNs at indices out of range: past the last pointer, or in COO with UM_SPARSE_PADDED at
     * the end, and unless `promised` among the others too. */
    bool padded;
} matrix_layout;

/* Consecutive numbers go through all choices, with periods that share no factor. */
matrix_layout layout_numbered(int number);

/* "uniform-30x20x4-dup-csc-c64-i32-adjoint", for a case's name. */
typedef struct {
    char text[NAME_BYTES / 2 - 16];
} matrix_text;

matrix_text matrix_label(matrix_spec spec, matrix_layout layout);

/* A matrix takes three operands in a row. */
enum { OUTER, INNER, VALUES, MATRIX_OPERANDS };

typedef struct {
    int first; /* operand */
    matrix_turn turn;
    um_sparse stored; /* without its arrays */
} stored_matrix;

/* Makes inputs whose view, after the turn, is `matrix`. Entries keep their order within each line,
 * or in COO altogether. For values that change, set the role of operand first + VALUES. */
stored_matrix matrix_store(test_case *test, int first, const host_matrix *matrix,
                           matrix_layout layout);
/* Makes outputs for a result. Of the layout, the format and dtypes count. */
stored_matrix matrix_store_result(test_case *test, int first, int64_t rows, int64_t columns,
                                  int64_t entries, matrix_layout layout);

/* For `invoke`. */
um_sparse matrix_view(const stored_matrix *matrix, const um_tensor *tensors);
/* Appends the view's entries, in their stored order and without padding, to a zeroed `found`.
 * Outputs come from `results`, unless that is NULL. False if its structure is not sound. */
bool matrix_read(const stored_matrix *matrix, const test_case *test, const host_array *results,
                 host_matrix *found);

/* Analyses */

/* Calls an `_analyze`, or if `plan` is given its twin. */
typedef um_status (*analyzer)(const test_case *test, const um_tensor *tensors,
                              um_sparse_analysis *analysis, const um_call *call, um_plan *plan);

/* For `invoke`, whose arguments it takes. Each of a case's runs gets an analysis of its own, made
 * in garbage between canaries with the run's kernel and threads. It lasts until the next. */
um_status analysis_for_run(analyzer analyze, const test_case *test, const um_tensor *tensors,
                           const um_call *call, const um_plan *plan,
                           const um_sparse_analysis **analysis);
void free_last_analysis(void);

#endif
