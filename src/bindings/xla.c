/* What unmoat.jax registers, and its checks while tracing. */
#include "bindings.h"

enum { MOST_TENSORS = 32 };

static PyObject *xla_target_name(PyObject *module, PyObject *args) {
    int index;
    return PyArg_ParseTuple(args, "i", &index) ? Py_BuildValue("z", um_xla_target_name(index))
                                               : NULL;
}

static PyObject *xla_handler(PyObject *module, PyObject *args) {
    int backend, flags;
    if (!PyArg_ParseTuple(args, "ii", &backend, &flags))
        return NULL;
    return PyCapsule_New((void *)um_xla_handler_for(backend, (uint32_t)flags), NULL, NULL);
}

static PyObject *xla_plan(PyObject *module, PyObject *args) {
    void *settings;
    long long setting_count;
    PyObject *views;
    if (!PyArg_ParseTuple(args, "O&LO!", um_py_to_pointer, &settings, &setting_count, &PyList_Type,
                          &views))
        return NULL;
    um_tensor tensors[MOST_TENSORS] = {0};
    const Py_ssize_t count = PyList_Size(views);
    if (count > MOST_TENSORS)
        return PyErr_Format(PyExc_ValueError, "no target has %zd tensors", count);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!um_py_to_tensor(PyList_GetItem(views, i), &tensors[i]))
            return NULL;
    if (!um_py_warn_once(tensors[0].device))
        return NULL;
    um_plan plan = {.size = sizeof plan};
    const um_status status = um_xla_plan(settings, setting_count, tensors, count, &plan);
    return status == UM_OK ? PyLong_FromLongLong(plan.workspace_bytes) : um_py_raise(status);
}

PyMethodDef um_py_xla_methods[] = {
    {"xla_target_name", xla_target_name, METH_VARARGS, NULL},
    {"xla_handler", xla_handler, METH_VARARGS, NULL},
    {"xla_plan", xla_plan, METH_VARARGS, NULL},
    {0},
};
