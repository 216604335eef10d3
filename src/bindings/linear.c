/* Linear layers. */
#include "request.h"

static um_status perform_linear(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_linear, &r->in, r->q, &r->extra, &r->out, &r->call);
}

static um_status perform_linear_backward(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_linear_backward, &r->in, r->q, &r->out, &r->call);
}

static PyObject *linear(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_quantized, &r.q, um_py_to_tensor, &r.extra, um_py_to_tensor,
                          &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_linear, &r);
}

static PyObject *linear_backward(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_quantized, &r.q, um_py_to_tensor, &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_linear_backward, &r);
}

static PyObject *linear_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_linear_kernel_name);
}

PyMethodDef um_py_linear_methods[] = {
    {"linear", linear, METH_VARARGS, NULL},
    {"linear_backward", linear_backward, METH_VARARGS, NULL},
    {"linear_kernel_name", linear_kernel_name, METH_VARARGS, NULL},
    {"allow_8bit_activations", um_py_allow_8bit_activations, METH_O, NULL},
    {"last_kernel", um_py_last_kernel, METH_NOARGS, NULL},
    {0},
};
