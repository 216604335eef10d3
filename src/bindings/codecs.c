/* The codecs of quantised tensors. */
#include "request.h"

static um_status perform_quantize(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_quantize, &r->in, r->q, &r->extra, (uint32_t)r->option, &r->call);
}

static um_status perform_dequantize(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_dequantize, r->q, &r->out, &r->call);
}

static um_status perform_cast(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_cast, &r->in, &r->out, &r->call);
}

static um_status perform_swizzle(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_swizzle_scales, &r->in, r->option, &r->out, &r->call);
}

static um_status perform_unswizzle(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_unswizzle_scales, &r->in, r->option, &r->out, &r->call);
}

static PyObject *quantize(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&i" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_quantized, &r.q, um_py_to_tensor, &r.extra, &r.option,
                          UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_quantize, &r);
}

static PyObject *dequantize(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&" UM_PY_CALL_FORMAT, um_py_to_quantized, &r.q, um_py_to_tensor,
                          &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_dequantize, &r);
}

static PyObject *cast(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in, um_py_to_tensor,
                          &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_cast, &r);
}

static PyObject *change_layout(PyObject *args, um_py_operation perform) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&iO&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in, &r.option,
                          um_py_to_tensor, &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform, &r);
}

static PyObject *swizzle_scales(PyObject *module, PyObject *args) {
    return change_layout(args, perform_swizzle);
}

static PyObject *unswizzle_scales(PyObject *module, PyObject *args) {
    return change_layout(args, perform_unswizzle);
}

static PyObject *describe_quantized(PyObject *module, PyObject *args) {
    um_quantized q = {.size = sizeof q};
    PyObject *shape;
    if (!PyArg_ParseTuple(args, "iiiOO&O&O&O&O&O&", &q.format, &q.block, &q.scale_layout, &shape,
                          um_py_to_tensor, &q.data, um_py_to_tensor, &q.scales, um_py_to_tensor,
                          &q.nested_scales, um_py_to_tensor, &q.nested_offset, um_py_to_tensor,
                          &q.nested_map, um_py_to_tensor, &q.tensor_scale) ||
        !um_py_read_dimensions(shape, &q.ndim, q.shape))
        return NULL;
    if (q.data.dtype == UM_E2M1_X2)
        q.data.dtype = UM_U8;
    return um_py_wrap_quantized(&q);
}

/* A plan checks every rule of the format, and touches no memory. */
static PyObject *check_quantized(PyObject *module, PyObject *args) {
    const um_quantized *q;
    if (!PyArg_ParseTuple(args, "O&", um_py_to_quantized, &q))
        return NULL;
    um_tensor out = um_tensor_dense(NULL, q->data.device, UM_F32, q->ndim, q->shape);
    um_plan plan = {.size = sizeof plan};
    um_status status = um_dequantize_plan(q, &out, NULL, &plan);
    return status == UM_OK ? Py_NewRef(Py_None) : um_py_raise(status);
}

static PyObject *quantize_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_quantize_kernel_name);
}

static PyObject *dequantize_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_dequantize_kernel_name);
}

static PyObject *table_bytes(const float *table, Py_ssize_t count) {
    return PyBytes_FromStringAndSize((const char *)table, count * (Py_ssize_t)sizeof *table);
}

static PyObject *format_table(PyObject *module, PyObject *args) {
    int format;
    if (!PyArg_ParseTuple(args, "i", &format))
        return NULL;
    const float *table = um_format_table(format);
    return table ? table_bytes(table, 16)
                 : PyErr_Format(PyExc_ValueError, "format=%d has no table", format);
}

static PyObject *nested_map(PyObject *module, PyObject *unused) {
    return table_bytes(um_nested_map(), 256);
}

PyMethodDef um_py_codec_methods[] = {
    {"quantize", quantize, METH_VARARGS, NULL},
    {"dequantize", dequantize, METH_VARARGS, NULL},
    {"cast", cast, METH_VARARGS, NULL},
    {"swizzle_scales", swizzle_scales, METH_VARARGS, NULL},
    {"unswizzle_scales", unswizzle_scales, METH_VARARGS, NULL},
    {"describe_quantized", describe_quantized, METH_VARARGS, NULL},
    {"check_quantized", check_quantized, METH_VARARGS, NULL},
    {"quantize_kernel_name", quantize_kernel_name, METH_VARARGS, NULL},
    {"dequantize_kernel_name", dequantize_kernel_name, METH_VARARGS, NULL},
    {"format_table", format_table, METH_VARARGS, NULL},
    {"nested_map", nested_map, METH_NOARGS, NULL},
    {0},
};
