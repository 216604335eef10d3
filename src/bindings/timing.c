/* The C loop of `unmoat bench comm`. */
#include "bindings.h"
#include "stopwatch.h"

enum { MOST_SIZES = 64 };

static PyObject *time_collectives(PyObject *module, PyObject *args) {
    int times_mpi;
    PyObject *tuple;
    int64_t sizes[MOST_SIZES];
    um_stopwatch_plan plan = {.sizes = sizes};
    if (!PyArg_ParseTuple(args, "pO!d", &times_mpi, &PyTuple_Type, &tuple, &plan.round_seconds))
        return NULL;
    if (PyTuple_Size(tuple) > MOST_SIZES)
        return PyErr_Format(PyExc_ValueError, "at most %d sizes can be timed", MOST_SIZES);
    plan.times_mpi = times_mpi;
    plan.size_count = (int32_t)PyTuple_Size(tuple);
    for (int32_t i = 0; i < plan.size_count; i++) {
        sizes[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
        if (PyErr_Occurred())
            return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    const um_status status = um_stopwatch_run(&plan);
    PyEval_RestoreThread(thread);
    if (status != UM_OK)
        return um_py_raise(status);
    Py_RETURN_NONE;
}

PyMethodDef um_py_timing_methods[] = {
    {"time_collectives", time_collectives, METH_VARARGS, NULL},
    {0},
};
