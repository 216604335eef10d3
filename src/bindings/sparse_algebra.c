/* Products, sums, solves and factors of sparse matrices. */
#include "sparse.h"

static um_status perform_multiply_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_multiply_analyze, &r->a, r->analysis, &r->common.call);
}

static PyObject *multiply_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "aN", perform_multiply_analyze);
}

static um_status perform_multiply(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_multiply, r->alpha, &r->a, &r->x, r->beta, &r->y, r->option,
                         r->analysis, &r->common.call);
}

static PyObject *multiply(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "AaxByin", perform_multiply);
}

static um_status perform_sample(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_sample, r->alpha, &r->x, &r->y, r->beta, &r->a, r->option,
                         &r->common.call);
}

static PyObject *sample(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "AxyBai", perform_sample);
}

static um_status perform_add_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_add_analyze, &r->a, &r->b, r->option, r->analysis,
                         &r->common.call);
}

static PyObject *add_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "abiN", perform_add_analyze);
}

static um_status perform_add(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_add, r->alpha, &r->a, r->beta, &r->b, r->option, r->analysis,
                         &r->out, &r->common.call);
}

static PyObject *add(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "AaBbino", perform_add);
}

static um_status perform_product_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_product_analyze, &r->a, &r->b, r->d.size ? &r->d : NULL,
                         r->analysis, &r->common.call);
}

static PyObject *product_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "abdN", perform_product_analyze);
}

static um_status perform_product(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_product, r->alpha, &r->a, &r->b, r->beta,
                         r->d.size ? &r->d : NULL, r->analysis, &r->out, &r->common.call);
}

static PyObject *product(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "AabBdno", perform_product);
}

static um_status perform_solve_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_solve_analyze, &r->a, r->option, r->analysis, &r->common.call);
}

static PyObject *solve_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "aiN", perform_solve_analyze);
}

static um_status perform_solve(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_solve, r->alpha, &r->a, &r->x, &r->y, r->option,
                         r->pivot.dtype ? &r->pivot : NULL, r->analysis, &r->common.call);
}

static PyObject *solve(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "Aaxyipn", perform_solve);
}

static um_status perform_factor(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_factor, &r->a, (int32_t)r->option, &r->y,
                         r->pivot.dtype ? &r->pivot : NULL, r->analysis, &r->common.call);
}

static PyObject *factor(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "aiypn", perform_factor);
}

PyMethodDef um_py_sparse_algebra_methods[] = {
    {"sparse_multiply_analyze", multiply_analyze, METH_VARARGS, NULL},
    {"sparse_multiply", multiply, METH_VARARGS, NULL},
    {"sparse_sample", sample, METH_VARARGS, NULL},
    {"sparse_add_analyze", add_analyze, METH_VARARGS, NULL},
    {"sparse_add", add, METH_VARARGS, NULL},
    {"sparse_product_analyze", product_analyze, METH_VARARGS, NULL},
    {"sparse_product", product, METH_VARARGS, NULL},
    {"sparse_solve_analyze", solve_analyze, METH_VARARGS, NULL},
    {"sparse_solve", solve, METH_VARARGS, NULL},
    {"sparse_factor", factor, METH_VARARGS, NULL},
    {0},
};
