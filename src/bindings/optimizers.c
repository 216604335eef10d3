/* Optimizer steps. */
#include "request.h"

typedef struct {
    um_py_request request; /* `in` is the gradient, and `out` the parameter */
    um_optimizer optimizer;
    um_optimizer_state state;
} step_request;

static um_status perform_step(const um_py_request *r, um_plan *plan) {
    const step_request *s = (const step_request *)r;
    return UM_PY_PERFORM(um_optimizer_step, &s->optimizer, &r->out, &r->in, &s->state, &r->extra,
                         &r->call);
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

PyMethodDef um_py_optimizer_methods[] = {
    {"optimizer_step", optimizer_step, METH_VARARGS, NULL},
    {0},
};
