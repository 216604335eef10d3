/* Checks, conversions and casts of sparse matrices. */
#include "sparse.h"

static um_status perform_check(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_check, &r->a, r->found, &r->common.call);
}

static PyObject *check(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "af", perform_check);
}

static um_status perform_convert(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_convert, &r->a, &r->out, &r->common.call);
}

static PyObject *convert(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "ao", perform_convert);
}

static um_status perform_compress_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_compress_analyze, &r->a, &r->rule, r->analysis, &r->common.call);
}

static PyObject *compress_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "arN", perform_compress_analyze);
}

static um_status perform_compress(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_compress, &r->a, &r->rule, r->analysis, &r->out,
                         &r->common.call);
}

static PyObject *compress(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "arno", perform_compress);
}

static um_status perform_to_dense(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_to_dense, &r->a, &r->y, &r->common.call);
}

static PyObject *to_dense(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "ay", perform_to_dense);
}

static um_status perform_from_dense_analyze(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_from_dense_analyze, &r->x, (int32_t)r->option, r->analysis,
                         &r->common.call);
}

static PyObject *from_dense_analyze(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "xiN", perform_from_dense_analyze);
}

static um_status perform_from_dense(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_from_dense, &r->x, r->analysis, &r->out, &r->common.call);
}

static PyObject *from_dense(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "xno", perform_from_dense);
}

static um_status perform_scale(const um_py_sparse_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_sparse_scale, r->alpha, &r->x, r->option, &r->y, &r->common.call);
}

static PyObject *scale(PyObject *module, PyObject *args) {
    return um_py_sparse_run(args, "Axiy", perform_scale);
}

PyMethodDef um_py_sparse_structure_methods[] = {
    {"sparse_check", check, METH_VARARGS, NULL},
    {"sparse_convert", convert, METH_VARARGS, NULL},
    {"sparse_compress_analyze", compress_analyze, METH_VARARGS, NULL},
    {"sparse_compress", compress, METH_VARARGS, NULL},
    {"sparse_to_dense", to_dense, METH_VARARGS, NULL},
    {"sparse_from_dense_analyze", from_dense_analyze, METH_VARARGS, NULL},
    {"sparse_from_dense", from_dense, METH_VARARGS, NULL},
    {"sparse_scale", scale, METH_VARARGS, NULL},
    {0},
};
