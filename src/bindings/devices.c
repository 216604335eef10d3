/* Devices, their memory and their streams. Any of these may wait, so all release the GIL. */
#include "bindings.h"

static PyObject *none_or_raise(um_status status) {
    return status == UM_OK ? Py_NewRef(Py_None) : um_py_raise(status);
}

static PyObject *backend_name(PyObject *module, PyObject *args) {
    int backend;
    if (!PyArg_ParseTuple(args, "i", &backend))
        return NULL;
    return Py_BuildValue("z", um_backend_name(backend));
}

static PyObject *device_count(PyObject *module, PyObject *args) {
    int backend;
    int32_t count;
    if (!PyArg_ParseTuple(args, "i", &backend))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_device_count(backend, &count);
    PyEval_RestoreThread(thread);
    return status == UM_OK ? PyLong_FromLong(count) : um_py_raise(status);
}

static PyObject *device_describe(PyObject *module, PyObject *args) {
    um_device device;
    um_device_info info = {.size = sizeof info};
    if (!PyArg_ParseTuple(args, "O&", um_py_to_device, &device))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_device_describe(device, &info);
    PyEval_RestoreThread(thread);
    if (status != UM_OK)
        return um_py_raise(status);
    return Py_BuildValue("{ss ss ss ss ss ss si si si sL sL}", "name", info.name, "architecture",
                         info.architecture, "code", info.code, "driver", info.driver, "features",
                         info.features, "warning", info.warning, "evidence", info.evidence, "units",
                         info.units, "wave_width", info.wave_width, "memory_bytes",
                         (long long)info.memory_bytes, "cache_bytes", (long long)info.cache_bytes);
}

static PyObject *memory_allocate(PyObject *module, PyObject *args) {
    um_device device;
    long long bytes;
    void *base;
    if (!PyArg_ParseTuple(args, "O&L", um_py_to_device, &device, &bytes) ||
        !um_py_warn_once(device))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_memory_allocate(device, bytes, &base);
    PyEval_RestoreThread(thread);
    return status == UM_OK ? PyLong_FromVoidPtr(base) : um_py_raise(status);
}

static PyObject *memory_free(PyObject *module, PyObject *args) {
    um_device device;
    void *base;
    if (!PyArg_ParseTuple(args, "O&O&", um_py_to_device, &device, um_py_to_pointer, &base))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_memory_free(device, base);
    PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

static PyObject *memory_copy(PyObject *args, bool to_device) {
    um_device device;
    void *base, *host;
    long long bytes;
    if (!PyArg_ParseTuple(args, "O&O&O&L", um_py_to_device, &device, um_py_to_pointer, &base,
                          um_py_to_pointer, &host, &bytes))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = to_device ? um_memory_write(device, base, 0, host, bytes, NULL)
                                 : um_memory_read(device, base, 0, host, bytes, NULL);
    PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

static PyObject *memory_write(PyObject *module, PyObject *args) { return memory_copy(args, true); }
static PyObject *memory_read(PyObject *module, PyObject *args) { return memory_copy(args, false); }

static PyObject *memory_scan(PyObject *module, PyObject *args) {
    um_tensor tensor;
    um_call call = {.size = sizeof call};
    if (!PyArg_ParseTuple(args, "O&O&", um_py_to_tensor, &tensor, um_py_to_pointer, &call.stream))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_memory_scan(&tensor, &call);
    PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

static PyObject *device_prepare(PyObject *module, PyObject *args) {
    um_device device;
    if (!PyArg_ParseTuple(args, "O&", um_py_to_device, &device))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_device_prepare(device);
    PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

static PyObject *stream_wait(PyObject *module, PyObject *args) {
    um_device device;
    void *stream;
    if (!PyArg_ParseTuple(args, "O&O&", um_py_to_device, &device, um_py_to_pointer, &stream))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_stream_wait(device, stream);
    PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

PyMethodDef um_py_device_methods[] = {
    {"backend_name", backend_name, METH_VARARGS, NULL},
    {"device_count", device_count, METH_VARARGS, NULL},
    {"device_describe", device_describe, METH_VARARGS, NULL},
    {"device_prepare", device_prepare, METH_VARARGS, NULL},
    {"memory_allocate", memory_allocate, METH_VARARGS, NULL},
    {"memory_free", memory_free, METH_VARARGS, NULL},
    {"memory_write", memory_write, METH_VARARGS, NULL},
    {"memory_read", memory_read, METH_VARARGS, NULL},
    {"memory_scan", memory_scan, METH_VARARGS, NULL},
    {"stream_wait", stream_wait, METH_VARARGS, NULL},
    {0},
};
