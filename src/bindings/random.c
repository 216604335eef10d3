/* Random numbers, and what uses them. */
#include "request.h"

typedef struct {
    um_py_request common;
    um_generator generator;
    um_distribution distribution;
} random_request;

/* From (algorithm, convention, key, counter, position), with the key and counter in 64-bit words.
 */
static int to_generator(PyObject *object, void *generator) {
    um_generator *g = generator;
    *g = (um_generator){.size = sizeof *g};
    return PyArg_Parse(object, "(ii(KK)(KKKK)K)", &g->algorithm, &g->convention, &g->key[0],
                       &g->key[1], &g->counter[0], &g->counter[1], &g->counter[2], &g->counter[3],
                       &g->position);
}

static int to_distribution(PyObject *object, void *distribution) {
    um_distribution *d = distribution;
    *d = (um_distribution){.size = sizeof *d};
    return PyArg_Parse(object, "(LIdddKK)", &d->kind, &d->flags, &d->offset, &d->scale,
                       &d->probability, &d->lowest, &d->highest);
}

static um_status perform_random(const um_py_request *common, um_plan *plan) {
    const random_request *r = (const random_request *)common;
    return UM_PY_PERFORM(um_random, &r->generator, &r->distribution, &common->in, &common->call);
}

static um_status perform_quantize(const um_py_request *r, um_plan *plan) {
    const um_generator *generator = &((const random_request *)r)->generator;
    return UM_PY_PERFORM(um_quantize_stochastic, &r->in, r->q, &r->extra, generator, &r->call);
}

/* `skipped` elements of the result's memory come before its view. */
static PyObject *draw(PyObject *module, PyObject *args) {
    random_request r = {0};
    long long skipped;
    if (!PyArg_ParseTuple(args, "O&O&O&L" UM_PY_CALL_FORMAT, to_generator, &r.generator,
                          to_distribution, &r.distribution, um_py_to_tensor, &r.common.in, &skipped,
                          UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    r.common.in.offset_bytes = skipped * um_dtype_bytes(r.common.in.dtype);
    return um_py_plan_and_run(perform_random, &r.common);
}

static PyObject *quantize_stochastic(PyObject *module, PyObject *args) {
    random_request r = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&" UM_PY_CALL_FORMAT, um_py_to_tensor, &r.common.in,
                          um_py_to_quantized, &r.common.q, um_py_to_tensor, &r.common.extra,
                          to_generator, &r.generator, UM_PY_CALL_FIELDS(r.common)))
        return NULL;
    return um_py_plan_and_run(perform_quantize, &r.common);
}

static PyObject *random_kernel_name(PyObject *module, PyObject *args) {
    return um_py_kernel_name(args, um_random_kernel_name);
}

PyMethodDef um_py_random_methods[] = {
    {"random", draw, METH_VARARGS, NULL},
    {"quantize_stochastic", quantize_stochastic, METH_VARARGS, NULL},
    {"random_kernel_name", random_kernel_name, METH_VARARGS, NULL},
    {0},
};
