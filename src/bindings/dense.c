/* Covariance. */
#include "request.h"

typedef struct {
    um_py_request common;
    um_sample sample;
} dense_request;

static um_status perform_covariance(const um_py_request *r, um_plan *plan) {
    const um_sample *sample = &((const dense_request *)r)->sample;
    return UM_PY_PERFORM(um_covariance, sample, &r->out, &r->extra, &r->call);
}

static PyObject *covariance(PyObject *module, PyObject *args) {
    dense_request r = {.sample = {.size = sizeof(um_sample)}};
    um_sample *sample = &r.sample;
    if (!PyArg_ParseTuple(args, "O&O&O&O&dIO&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &sample->x,
                          um_py_to_tensor, &sample->y, um_py_to_tensor, &sample->fweights,
                          um_py_to_tensor, &sample->aweights, &sample->ddof, &sample->flags,
                          um_py_to_tensor, &r.common.out, um_py_to_tensor, &r.common.extra,
                          UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    r.common.in = sample->x;
    return um_py_plan_and_run(perform_covariance, &r.common);
}

static PyObject *covariance_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_covariance_kernel_name);
}

PyMethodDef um_py_dense_methods[] = {
    {"covariance", covariance, METH_VARARGS, NULL},
    {"covariance_kernel_name", covariance_kernel_name, METH_VARARGS, NULL},
    {0},
};
