/* The 8-bit blockwise codec, and optimizer steps. */
#include "request.h"

typedef struct {
    um_py_request request; /* `in` has the values, in either direction */
    um_tensor map, codes, scales;
} blockwise_request;

typedef struct {
    um_py_request request; /* `in` is the gradient, and `out` the parameter */
    um_optimizer optimizer;
    um_optimizer_state state;
} step_request;

static um_status perform_quantize(const um_py_request *r, um_plan *plan) {
    const blockwise_request *b = (const blockwise_request *)r;
    return plan ? um_quantize_blockwise_plan(&r->in, &b->map, r->option, &b->codes, &b->scales,
                                             &r->extra, &r->call, plan)
                : um_quantize_blockwise(&r->in, &b->map, r->option, &b->codes, &b->scales,
                                        &r->extra, &r->call);
}

static um_status perform_dequantize(const um_py_request *r, um_plan *plan) {
    const blockwise_request *b = (const blockwise_request *)r;
    return plan ? um_dequantize_blockwise_plan(&b->codes, &b->scales, &b->map, r->option, &r->in,
                                               &r->call, plan)
                : um_dequantize_blockwise(&b->codes, &b->scales, &b->map, r->option, &r->in,
                                          &r->call);
}

static um_status perform_step(const um_py_request *r, um_plan *plan) {
    const step_request *s = (const step_request *)r;
    return plan ? um_optimizer_step_plan(&s->optimizer, &r->out, &r->in, &s->state, &r->extra,
                                         &r->call, plan)
                : um_optimizer_step(&s->optimizer, &r->out, &r->in, &s->state, &r->extra, &r->call);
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

static PyObject *optimizer_step(PyObject *module, PyObject *args) {
    step_request s = {.optimizer.size = sizeof s.optimizer, .state.size = sizeof s.state};
    um_py_request *r = &s.request;
    um_optimizer *o = &s.optimizer;
    um_tensor *values = s.state.values, *scales = s.state.scales, *maps = s.state.maps;
    long long step;
    if (!PyArg_ParseTuple(
            args, "(iILffffffffff)O&O&(O&O&O&)(O&O&O&)(O&O&)O&" UM_PY_CALL_FORMAT, &o->rule,
            &o->flags, &step, &o->lr, &o->beta1, &o->beta2, &o->beta3, &o->alpha, &o->eps,
            &o->weight_decay, &o->gradient_scale, &o->max_update_ratio, &o->parameter_norm,
            um_py_to_tensor, &r->out, um_py_to_tensor, &r->in, um_py_to_tensor, &values[0],
            um_py_to_tensor, &values[1], um_py_to_tensor, &values[2], um_py_to_tensor, &scales[0],
            um_py_to_tensor, &scales[1], um_py_to_tensor, &scales[2], um_py_to_tensor, &maps[0],
            um_py_to_tensor, &maps[1], um_py_to_tensor, &r->extra, UM_PY_CALL_FIELDS(*r)))
        return NULL;
    o->step = step;
    return um_py_plan_and_run(perform_step, r);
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

PyMethodDef um_py_optimizer_methods[] = {
    {"quantize_blockwise", quantize_blockwise, METH_VARARGS, NULL},
    {"dequantize_blockwise", dequantize_blockwise, METH_VARARGS, NULL},
    {"optimizer_step", optimizer_step, METH_VARARGS, NULL},
    {"dynamic_map", dynamic_map, METH_VARARGS, NULL},
    {"blockwise_kernel_name", blockwise_kernel_name, METH_VARARGS, NULL},
    {0},
};
