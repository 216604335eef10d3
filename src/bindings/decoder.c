/* The steps of a decoder. */
#include "request.h"

typedef struct {
    um_py_request common;
    um_tensor residual;
    float epsilon;
    um_rotary_cache cache;
} decoder_request;

static um_status perform_norm(const um_py_request *r, um_plan *plan) {
    const decoder_request *own = (const decoder_request *)r;
    return UM_PY_PERFORM(um_rms_norm, &r->in, &own->residual, &r->extra, own->epsilon, &r->out,
                         &r->call);
}

static PyObject *rms_norm(PyObject *module, PyObject *args) {
    decoder_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&fO&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.common.in,
                          um_py_to_tensor, &r.residual, um_py_to_tensor, &r.common.extra,
                          &r.epsilon, um_py_to_tensor, &r.common.out, UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    return um_py_plan_and_run(perform_norm, &r.common);
}

static um_status perform_gate(const um_py_request *r, um_plan *plan) {
    return UM_PY_PERFORM(um_gated_silu, &r->in, &r->out, &r->call);
}

static PyObject *gated_silu(PyObject *module, PyObject *args) {
    um_py_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.in, um_py_to_tensor,
                          &r.out, UM_PY_CALL_FIELDS(r)))
        return NULL;
    return um_py_plan_and_run(perform_gate, &r);
}

static um_status perform_rotation(const um_py_request *r, um_plan *plan) {
    const um_rotary_cache *cache = &((const decoder_request *)r)->cache;
    return UM_PY_PERFORM(um_rotate_heads, &r->in, &r->extra, cache, &r->out, &r->call);
}

static PyObject *rotate_heads(PyObject *module, PyObject *args) {
    decoder_request r = {.cache = {.size = sizeof(um_rotary_cache)}};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.common.in,
                          um_py_to_tensor, &r.common.extra, um_py_to_tensor, &r.cache.keys,
                          um_py_to_tensor, &r.cache.values, um_py_to_tensor, &r.cache.cos,
                          um_py_to_tensor, &r.cache.sin, um_py_to_tensor, &r.common.out,
                          UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    return um_py_plan_and_run(perform_rotation, &r.common);
}

static PyObject *decoder_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_decoder_kernel_name);
}

PyMethodDef um_py_decoder_methods[] = {
    {"rms_norm", rms_norm, METH_VARARGS, NULL},
    {"gated_silu", gated_silu, METH_VARARGS, NULL},
    {"rotate_heads", rotate_heads, METH_VARARGS, NULL},
    {"decoder_kernel_name", decoder_kernel_name, METH_VARARGS, NULL},
    {0},
};
