/* Mixtures of experts. */
#include "request.h"

static um_status perform_route(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_route, &r->in, &r->experts, &r->gammas, &r->call);
}

static um_status perform_route_backward(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_route_backward, &r->in, &r->experts, &r->gammas, &r->out, &r->call);
}

static um_status perform_grouped(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_grouped_linear, &r->in, &r->experts, r->q, &r->extra, &r->out,
                         &r->call);
}

static um_status perform_grouped_backward(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_grouped_linear_backward, &r->in, &r->experts, r->q, &r->out, &r->call);
}

static um_status perform_moe(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_moe, &r->in, &r->experts, &r->gammas, &r->layer, &r->out, &r->call);
}

static um_status perform_moe_backward(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_moe_backward, &r->grad_y, &r->in, &r->experts, &r->gammas, &r->layer,
                         &r->out, &r->grad_gammas, &r->call);
}

static int to_layer(PyObject *object, void *layer) {
    um_moe_layer *out = layer;
    out->size = sizeof *out;
    return PyArg_Parse(object, "(O&O&O&O&iff)", um_py_to_quantized, &out->gate_up,
                       um_py_to_quantized, &out->down, um_py_to_tensor, &out->gate_up_bias,
                       um_py_to_tensor, &out->down_bias, &out->activation, &out->alpha,
                       &out->limit);
}

static PyObject *route(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in, um_py_to_tensor,
                          &r.experts, um_py_to_tensor, &r.gammas, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_route, &r);
}

static PyObject *route_backward(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_tensor, &r.experts, um_py_to_tensor, &r.gammas, um_py_to_tensor,
                          &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_route_backward, &r);
}

static PyObject *grouped_linear(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_tensor, &r.experts, um_py_to_quantized, &r.q, um_py_to_tensor,
                          &r.extra, um_py_to_tensor, &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_grouped, &r);
}

static PyObject *grouped_linear_backward(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_tensor, &r.experts, um_py_to_quantized, &r.q, um_py_to_tensor,
                          &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_grouped_backward, &r);
}

static PyObject *moe(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in,
                          um_py_to_tensor, &r.experts, um_py_to_tensor, &r.gammas, to_layer,
                          &r.layer, um_py_to_tensor, &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_moe, &r);
}

static PyObject *moe_backward(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.grad_y,
                          um_py_to_tensor, &r.in, um_py_to_tensor, &r.experts, um_py_to_tensor,
                          &r.gammas, to_layer, &r.layer, um_py_to_tensor, &r.out, um_py_to_tensor,
                          &r.grad_gammas, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_moe_backward, &r);
}

static PyObject *route_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_route_kernel_name);
}

static PyObject *grouped_linear_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_grouped_linear_kernel_name);
}

static PyObject *moe_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_moe_kernel_name);
}

PyMethodDef um_py_expert_methods[] = {
    {"route", route, METH_VARARGS, NULL},
    {"route_backward", route_backward, METH_VARARGS, NULL},
    {"grouped_linear", grouped_linear, METH_VARARGS, NULL},
    {"grouped_linear_backward", grouped_linear_backward, METH_VARARGS, NULL},
    {"moe", moe, METH_VARARGS, NULL},
    {"moe_backward", moe_backward, METH_VARARGS, NULL},
    {"route_kernel_name", route_kernel_name, METH_VARARGS, NULL},
    {"grouped_linear_kernel_name", grouped_linear_kernel_name, METH_VARARGS, NULL},
    {"moe_kernel_name", moe_kernel_name, METH_VARARGS, NULL},
    {0},
};
