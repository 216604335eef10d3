/* Checks, conversions and casts of sparse matrices. */
#include "sparse.h"

PyMethodDef um_py_sparse_structure_methods[] = {
    {0},
};
