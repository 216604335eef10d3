#ifndef UM_TESTS_SPARSE_STRUCTURE_H
#define UM_TESTS_SPARSE_STRUCTURE_H

#include "sparse_matrix.h"

enum { GROUPED = UM_SPARSE_GROUPED, SORTED = UM_SPARSE_SORTED };

typedef enum { CONVERT, COMPRESS, TO_DENSE, FROM_DENSE } operation;

typedef struct {
    operation does;
    matrix_spec spec;
    matrix_layout layout, out_layout;
    uint32_t out_flags;
    um_compress_rule rule;
    view_kind view;
    bool has_clusters;
    /* Made from those. */
    stored_matrix a, out;
    host_matrix wanted;
} structure_case;

void structure_run(test_suite *suite, structure_case own);

#endif
