/* The 8-bit blockwise codec. */
#include "request.h"

typedef struct {
    um_py_request request; /* `in` has the values, in either direction */
    um_tensor map, codes, scales;
} blockwise_request;

static um_status perform_quantize(const um_py_request *r, um_plan *plan) {
    const blockwise_request *b = (const blockwise_request *)r;
    return UM_PY_PERFORM(um_quantize_blockwise, &r->in, &b->map, r->option, &b->codes, &b->scales,
                         &r->extra, &r->call);
}

static um_status perform_dequantize(const um_py_request *r, um_plan *plan) {
    const blockwise_request *b = (const blockwise_request *)r;
    return UM_PY_PERFORM(um_dequantize_blockwise, &b->codes, &b->scales, &b->map, r->option, &r->in,
                         &r->call);
}

static PyObject *quantize_blockwise(PyObject *module, PyObject *args) {
    blockwise_request b = {0};
    um_py_request *r = &b.request;
    if (!PyArg_ParseTuple(args, "O&O&iO&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r->in,
                          um_py_to_tensor, &b.map, &r->option, um_py_to_tensor, &b.codes,
                          um_py_to_tensor, &b.scales, um_py_to_tensor, &r->extra,
                          UM_PY_CALL_FIELDS(*r)))
        return NULL;
    return um_py_plan_and_run(perform_quantize, r);
}

static PyObject *dequantize_blockwise(PyObject *module, PyObject *args) {
    blockwise_request b = {0};
    um_py_request *r = &b.request;
    if (!PyArg_ParseTuple(args, "O&O&O&iO&" UM_PY_CALL_FORMAT, um_py_to_tensor, &b.codes,
                          um_py_to_tensor, &b.scales, um_py_to_tensor, &b.map, &r->option,
                          um_py_to_tensor, &r->in, UM_PY_CALL_FIELDS(*r)))
        return NULL;
    return um_py_plan_and_run(perform_dequantize, r);
}

static PyObject *dynamic_map(PyObject *module, PyObject *args) {
    int is_signed;
    if (!PyArg_ParseTuple(args, "p", &is_signed))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)um_dynamic_map(is_signed), sizeof(float[256]));
}

static PyObject *blockwise_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_blockwise_kernel_name);
}

PyMethodDef um_py_blockwise_methods[] = {
    {"quantize_blockwise", quantize_blockwise, METH_VARARGS, NULL},
    {"dequantize_blockwise", dequantize_blockwise, METH_VARARGS, NULL},
    {"dynamic_map", dynamic_map, METH_VARARGS, NULL},
    {"blockwise_kernel_name", blockwise_kernel_name, METH_VARARGS, NULL},
    {0},
};
