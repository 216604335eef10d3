/* Quantise, dequantise and linear.
 *
 * Each takes its operands, then the stream, the forced kernel and the workspace. It returns 0 once
 * it has run; if a GPU's workspace is too small it runs nothing and returns the bytes that it
 * needs. So the caller allocates from its own framework, and only when the plan asks. */
#include "bindings.h"

#define CALL_FORMAT "O&zO&L"

typedef struct {
    um_tensor in, extra, out; /* extra: the bias, or the flag for non-finite input */
    const um_quantized *q;
    unsigned flags;
    um_call call;
    long long workspace_bytes;
} request;

/* Plans if `plan` is given, and runs if not. */
typedef um_status (*operation)(const request *r, um_plan *plan);

static _Thread_local const char *last_kernel_name;

/* A CPU call is complete on return, so its workspace needs no framework to order its reuse. */
static um_status run_on_cpu(operation perform, request *r, int64_t workspace_bytes) {
    const um_device cpu = {0};
    um_status status = um_memory_allocate(cpu, workspace_bytes, &r->call.workspace);
    if (status != UM_OK)
        return status;
    r->call.workspace_bytes = workspace_bytes;
    status = perform(r, NULL);
    um_memory_free(cpu, r->call.workspace);
    return status;
}

static PyObject *plan_and_run(operation perform, request *r) {
    if (!um_py_warn_once(r->q->data.device))
        return NULL;
    um_plan plan = {.size = sizeof plan};
    r->call.size = sizeof r->call;
    r->call.workspace_bytes = r->workspace_bytes;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = perform(r, &plan);
    bool on_cpu = r->q->data.device.backend == UM_CPU;
    bool has_room = on_cpu || plan.workspace_bytes <= r->call.workspace_bytes;
    if (status == UM_OK && has_room)
        status = on_cpu ? run_on_cpu(perform, r, plan.workspace_bytes) : perform(r, NULL);
    PyEval_RestoreThread(thread);
    if (status != UM_OK)
        return um_py_raise(status);
    if (has_room)
        last_kernel_name = plan.kernel;
    return PyLong_FromLongLong(has_room ? 0 : plan.workspace_bytes);
}

static um_status perform_quantize(const request *r, um_plan *plan) {
    return plan ? um_quantize_plan(&r->in, r->q, &r->extra, r->flags, &r->call, plan)
                : um_quantize(&r->in, r->q, &r->extra, r->flags, &r->call);
}

static um_status perform_dequantize(const request *r, um_plan *plan) {
    return plan ? um_dequantize_plan(r->q, &r->out, &r->call, plan)
                : um_dequantize(r->q, &r->out, &r->call);
}

static um_status perform_linear(const request *r, um_plan *plan) {
    return plan ? um_linear_plan(&r->in, r->q, &r->extra, &r->out, &r->call, plan)
                : um_linear(&r->in, r->q, &r->extra, &r->out, &r->call);
}

static um_status perform_linear_backward(const request *r, um_plan *plan) {
    return plan ? um_linear_backward_plan(&r->in, r->q, &r->out, &r->call, plan)
                : um_linear_backward(&r->in, r->q, &r->out, &r->call);
}

static PyObject *quantize(PyObject *module, PyObject *args) {
    request r = {0};
    int offset_is_given;
    if (!PyArg_ParseTuple(args, "O&O&O&p" CALL_FORMAT, um_py_to_tensor, &r.in, um_py_to_quantized,
                          &r.q, um_py_to_tensor, &r.extra, &offset_is_given, um_py_to_pointer,
                          &r.call.stream, &r.call.kernel, um_py_to_pointer, &r.call.workspace,
                          &r.workspace_bytes))
        return NULL;
    r.flags = offset_is_given ? UM_QUANTIZE_GIVEN_OFFSET : 0;
    return plan_and_run(perform_quantize, &r);
}

static PyObject *dequantize(PyObject *module, PyObject *args) {
    request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&" CALL_FORMAT, um_py_to_quantized, &r.q, um_py_to_tensor,
                          &r.out, um_py_to_pointer, &r.call.stream, &r.call.kernel,
                          um_py_to_pointer, &r.call.workspace, &r.workspace_bytes))
        return NULL;
    return plan_and_run(perform_dequantize, &r);
}

static PyObject *linear(PyObject *module, PyObject *args) {
    request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&" CALL_FORMAT, um_py_to_tensor, &r.in, um_py_to_quantized,
                          &r.q, um_py_to_tensor, &r.extra, um_py_to_tensor, &r.out,
                          um_py_to_pointer, &r.call.stream, &r.call.kernel, um_py_to_pointer,
                          &r.call.workspace, &r.workspace_bytes))
        return NULL;
    return plan_and_run(perform_linear, &r);
}

static PyObject *linear_backward(PyObject *module, PyObject *args) {
    request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&" CALL_FORMAT, um_py_to_tensor, &r.in, um_py_to_quantized,
                          &r.q, um_py_to_tensor, &r.out, um_py_to_pointer, &r.call.stream,
                          &r.call.kernel, um_py_to_pointer, &r.call.workspace, &r.workspace_bytes))
        return NULL;
    return plan_and_run(perform_linear_backward, &r);
}

static PyObject *describe_quantized(PyObject *module, PyObject *args) {
    um_quantized q = {.size = sizeof q};
    PyObject *shape;
    if (!PyArg_ParseTuple(args, "iiOO&O&O&O&O&", &q.format, &q.block, &shape, um_py_to_tensor,
                          &q.data, um_py_to_tensor, &q.scales, um_py_to_tensor, &q.nested_scales,
                          um_py_to_tensor, &q.nested_offset, um_py_to_tensor, &q.nested_map) ||
        !um_py_read_dimensions(shape, &q.ndim, q.shape))
        return NULL;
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

static PyObject *kernel_name(PyObject *args, const char *(*name_of)(um_device, int32_t)) {
    um_device device;
    int index;
    if (!PyArg_ParseTuple(args, "O&i", um_py_to_device, &device, &index))
        return NULL;
    return Py_BuildValue("z", name_of(device, index));
}

static PyObject *quantize_kernel_name(PyObject *module, PyObject *args) {
    return kernel_name(args, um_quantize_kernel_name);
}

static PyObject *dequantize_kernel_name(PyObject *module, PyObject *args) {
    return kernel_name(args, um_dequantize_kernel_name);
}

static PyObject *linear_kernel_name(PyObject *module, PyObject *args) {
    return kernel_name(args, um_linear_kernel_name);
}

static PyObject *last_kernel(PyObject *module, PyObject *unused) {
    return Py_BuildValue("z", last_kernel_name);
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
                 : PyErr_Format(PyExc_ValueError, "format=%d is not a um_format", format);
}

static PyObject *nested_map(PyObject *module, PyObject *unused) {
    return table_bytes(um_nested_map(), 256);
}

PyMethodDef um_py_operation_methods[] = {
    {"quantize", quantize, METH_VARARGS, NULL},
    {"dequantize", dequantize, METH_VARARGS, NULL},
    {"linear", linear, METH_VARARGS, NULL},
    {"linear_backward", linear_backward, METH_VARARGS, NULL},
    {"describe_quantized", describe_quantized, METH_VARARGS, NULL},
    {"check_quantized", check_quantized, METH_VARARGS, NULL},
    {"quantize_kernel_name", quantize_kernel_name, METH_VARARGS, NULL},
    {"dequantize_kernel_name", dequantize_kernel_name, METH_VARARGS, NULL},
    {"linear_kernel_name", linear_kernel_name, METH_VARARGS, NULL},
    {"last_kernel", last_kernel, METH_NOARGS, NULL},
    {"format_table", format_table, METH_VARARGS, NULL},
    {"nested_map", nested_map, METH_NOARGS, NULL},
    {0},
};
