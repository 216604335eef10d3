/* What the bindings of sparse algebra share. */
#ifndef UNMOAT_BINDINGS_SPARSE_H
#define UNMOAT_BINDINGS_SPARSE_H

#include "request.h"

/* Beside each operand is its letter in a signature. What is not given stays zeroed. */
typedef struct {
    um_py_request common;
    um_sparse a, b, d, out;       /* a b d o */
    um_tensor x, y, pivot;        /* x y p */
    um_scalar alpha, beta;        /* A B */
    uint32_t option;              /* i: flags, a format or a kind */
    um_compress_rule rule;        /* r */
    um_sparse_analysis *analysis; /* n, or N where the call makes it */
    uint32_t *found;              /* f */
} um_py_sparse_request;

typedef um_status (*um_py_sparse_operation)(const um_py_sparse_request *r, um_plan *plan);

/* `args` has an operand for each letter of `signature`, and then request.h's call. A call whose
 * analysis has no memory yet only plans, which sizes that memory. */
PyObject *um_py_sparse_run(PyObject *args, const char *signature, um_py_sparse_operation perform);

#endif
