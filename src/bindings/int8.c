/* LLM.int8. */
#include "request.h"

enum { PART_ALIGNMENT = 256 };

typedef struct {
    um_py_request common; /* `extra` is the bias */
    um_int8_rows a, b;
    um_tensor outlier_columns;
    float threshold;
} request;

static request new_request(void) {
    return (request){.a.size = sizeof(um_int8_rows), .b.size = sizeof(um_int8_rows)};
}

#define ROWS_FORMAT "O&O&"
#define ROWS_FIELDS(rows) um_py_to_tensor, &(rows).codes, um_py_to_tensor, &(rows).scales

static um_status perform_quantize(const um_py_request *c, um_plan *plan) {
    const request *r = (const request *)c;
    return UM_PY_PERFORM(um_int8_quantize, &c->in, r->threshold, &r->a, &r->outlier_columns,
                         &c->call);
}

static um_status perform_dequantize(const um_py_request *c, um_plan *plan) {
    const request *r = (const request *)c;
    return UM_PY_PERFORM(um_int8_dequantize, &r->a, &c->out, &c->call);
}

static um_status perform_matmul(const um_py_request *c, um_plan *plan) {
    const request *r = (const request *)c;
    return UM_PY_PERFORM(um_int8_matmul, &r->a, &r->b, &c->out, &c->call);
}

static um_status perform_rescale(const um_py_request *c, um_plan *plan) {
    const request *r = (const request *)c;
    return UM_PY_PERFORM(um_int8_rescale, &c->in, &r->a.scales, &r->b.scales, &c->extra, &c->out,
                         &c->call);
}

static um_status perform_linear(const um_py_request *c, um_plan *plan) {
    const request *r = (const request *)c;
    const um_int8_outliers listed = {sizeof listed, 0, c->in, r->outlier_columns};
    const um_int8_outliers *outliers = r->outlier_columns.dtype ? &listed : NULL;
    return UM_PY_PERFORM(um_int8_linear, &r->a, outliers, &r->b, &c->extra, &c->out, &c->call);
}

/* A dense tensor taken from the front of the workspace. */
static um_tensor carve(um_py_request *c, int32_t dtype, int32_t ndim, const int64_t *shape) {
    um_tensor part = um_tensor_dense(c->call.workspace, c->in.device, dtype, ndim, shape);
    uint64_t bytes = (uint64_t)um_dtype_bytes(dtype); /* may wrap, for a shape that is refused */
    for (int32_t d = 0; d < ndim; d++)
        bytes *= (uint64_t)shape[d];
    bytes = (bytes + PART_ALIGNMENT - 1) / PART_ALIGNMENT * PART_ALIGNMENT % ((uint64_t)1 << 60);
    part.offset_bytes = c->call.workspace_offset_bytes;
    c->call.workspace_offset_bytes += (int64_t)bytes;
    c->call.workspace_bytes -= (int64_t)bytes;
    return part;
}

/* Quantises x into the workspace and multiplies, so that a layer is one call from Python. */
static um_status perform_layer(const um_py_request *given, um_plan *plan) {
    request r = *(const request *)given;
    um_py_request *c = &r.common;
    const int32_t leading = c->in.ndim > 0 ? c->in.ndim - 1 : 0;
    r.a.codes = carve(c, UM_I8, c->in.ndim, c->in.shape);
    r.a.scales = carve(c, UM_F32, leading, c->in.shape);
    if (r.threshold > 0 && !r.outlier_columns.dtype)
        r.outlier_columns = carve(c, UM_I64, 1, &c->in.shape[leading]);

    um_plan first = {.size = sizeof first};
    c->call.kernel = NULL; /* a forced one is the product's */
    um_status status = perform_quantize(c, plan ? &first : NULL);
    c->call.kernel = given->call.kernel;
    if (status == UM_OK)
        status = perform_linear(c, plan);
    if (status == UM_OK && plan) {
        if (plan->workspace_bytes < first.workspace_bytes)
            plan->workspace_bytes = first.workspace_bytes;
        plan->workspace_bytes += c->call.workspace_offset_bytes;
    }
    return status;
}

static PyObject *quantize(PyObject *module, PyObject *args) {
    request r = new_request();
    if (!PyArg_ParseTuple(args, "O&f" ROWS_FORMAT "O&" UM_PY_CALL_FORMAT, um_py_to_tensor,
                          &r.common.in, &r.threshold, ROWS_FIELDS(r.a), um_py_to_tensor,
                          &r.outlier_columns, UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    return um_py_plan_and_run(perform_quantize, &r.common);
}

static PyObject *dequantize(PyObject *module, PyObject *args) {
    request r = new_request();
    if (!PyArg_ParseTuple(args, ROWS_FORMAT "O&" UM_PY_CALL_FORMAT, ROWS_FIELDS(r.a),
                          um_py_to_tensor, &r.common.out, UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    r.common.in = r.a.codes;
    return um_py_plan_and_run(perform_dequantize, &r.common);
}

static PyObject *matmul(PyObject *module, PyObject *args) {
    request r = new_request();
    if (!PyArg_ParseTuple(args, "O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.a.codes,
                          um_py_to_tensor, &r.b.codes, um_py_to_tensor, &r.common.out,
                          UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    r.common.in = r.a.codes;
    return um_py_plan_and_run(perform_matmul, &r.common);
}

static PyObject *rescale(PyObject *module, PyObject *args) {
    request r = new_request();
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.common.in,
                          um_py_to_tensor, &r.a.scales, um_py_to_tensor, &r.b.scales,
                          um_py_to_tensor, &r.common.extra, um_py_to_tensor, &r.common.out,
                          UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    return um_py_plan_and_run(perform_rescale, &r.common);
}

static PyObject *linear(PyObject *module, PyObject *args) {
    request r = new_request();
    if (!PyArg_ParseTuple(args, ROWS_FORMAT "O&O&" ROWS_FORMAT "O&O&" UM_PY_CALL_FORMAT,
                          ROWS_FIELDS(r.a), um_py_to_tensor, &r.common.in, um_py_to_tensor,
                          &r.outlier_columns, ROWS_FIELDS(r.b), um_py_to_tensor, &r.common.extra,
                          um_py_to_tensor, &r.common.out, UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    if (!r.common.in.dtype)
        r.common.in.device = r.a.codes.device;
    return um_py_plan_and_run(perform_linear, &r.common);
}

static PyObject *layer(PyObject *module, PyObject *args) {
    request r = new_request();
    if (!PyArg_ParseTuple(args, "O&fO&" ROWS_FORMAT "O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor,
                          &r.common.in, &r.threshold, um_py_to_tensor, &r.outlier_columns,
                          ROWS_FIELDS(r.b), um_py_to_tensor, &r.common.extra, um_py_to_tensor,
                          &r.common.out, UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    return um_py_plan_and_run(perform_layer, &r.common);
}

static PyObject *codec_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_int8_codec_kernel_name);
}

static PyObject *linear_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_int8_linear_kernel_name);
}

PyMethodDef um_py_int8_methods[] = {
    {"int8_quantize", quantize, METH_VARARGS, NULL},
    {"int8_dequantize", dequantize, METH_VARARGS, NULL},
    {"int8_matmul", matmul, METH_VARARGS, NULL},
    {"int8_rescale", rescale, METH_VARARGS, NULL},
    {"int8_linear", linear, METH_VARARGS, NULL},
    {"int8_layer", layer, METH_VARARGS, NULL},
    {"int8_codec_kernel_name", codec_kernel_name, METH_VARARGS, NULL},
    {"int8_linear_kernel_name", linear_kernel_name, METH_VARARGS, NULL},
    {0},
};
