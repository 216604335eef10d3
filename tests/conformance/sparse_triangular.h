/* What the cases of solves and incomplete factors share. */
#ifndef UM_TESTS_SPARSE_TRIANGULAR_H
#define UM_TESTS_SPARSE_TRIANGULAR_H

#include "sparse_matrix.h"

/* A faulty matrix has two bad pivots, of which the first is at faulty_row. */
typedef enum { SOUND_PIVOTS, ZERO_PIVOTS, MISSING_PIVOTS, CANCELLING_PIVOTS } pivot_fault;

UM_INLINE int64_t faulty_row(int64_t rows) { return rows / 3; }

/* A square matrix whose diagonal is real and positive if `positive`, and outweighs the rest of its
 * row and column. With duplicates, some diagonal entries are split. */
host_matrix dominant_matrix_new(matrix_spec spec, int32_t dtype, bool positive, pivot_fault fault,
                                random_source *random);

/* The first members of a case's details. */
typedef struct {
    stored_matrix a;
    uint32_t flags;
    bool analyzed, lacks_pivot;
    int64_t bad_row; /* or -1 */
} triangular_case;

enum { PIVOT = MATRIX_OPERANDS, TRIANGULAR_OPERANDS };

/* Stores the matrix and the pivot, and sets the case's details and cross-check. */
void triangular_begin(test_case *test, triangular_case *details, const host_matrix *matrix,
                      matrix_layout layout);

/* For `invoke`. The analysis is NULL if the case has none. */
um_status triangular_analysis(const test_case *test, const um_tensor *tensors, const um_call *call,
                              const um_plan *plan, const um_sparse_analysis **analysis);
/* Takes a call's status, of which a failure that names a row is for the judge. */
um_status triangular_status(um_status status);

/* That the pivot, or else the call's failure, names the case's bad row. */
bool require_right_pivot(const test_case *test, const host_array *results);

#endif
