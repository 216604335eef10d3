/* Products, sums, solves and factors of sparse matrices. */
#include "sparse.h"

static um_status perform_multiply_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PLAN_OR_RUN(um_sparse_multiply_analyze_plan, um_sparse_multiply_analyze, &r->a,
                             r->analysis);
}

static PyObject *multiply_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "aN", perform_multiply_analyze);
}

static um_status perform_multiply(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PLAN_OR_RUN(um_sparse_multiply_plan, um_sparse_multiply, r->alpha, &r->a, &r->x,
                             r->beta, &r->y, r->option, r->analysis);
}

static PyObject *multiply(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "AaxByin", perform_multiply);
}

static um_status perform_sample(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PLAN_OR_RUN(um_sparse_sample_plan, um_sparse_sample, r->alpha, &r->x, &r->y,
                             r->beta, &r->a, r->option);
}

static PyObject *sample(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "AxyBai", perform_sample);
}

PyMethodDef um_py_sparse_algebra_methods[] = {
    {"sparse_multiply_analyze", multiply_analyze, METH_VARARGS, NULL},
    {"sparse_multiply", multiply, METH_VARARGS, NULL},
    {"sparse_sample", sample, METH_VARARGS, NULL},
    {0},
};
