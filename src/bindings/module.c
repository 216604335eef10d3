/* The module unmoat._native, and its exceptions. */
#include "bindings.h"

enum { MAX_DEVICES = 64 }; /* of one back end; the library opens no more */

static PyObject *error, *unsupported_error, *device_warning;

PyObject *um_py_raise(um_status status) {
    PyObject *type = error;
    if (status == UM_INVALID)
        type = PyExc_ValueError;
    else if (status == UM_UNSUPPORTED)
        type = unsupported_error;
    return PyErr_Format(type, "%s", um_last_error());
}

bool um_py_warn_once(um_device device) {
    static bool seen[UM_OPENCL + 1][MAX_DEVICES]; /* guarded by the GIL */
    if (device.backend <= UM_CPU || device.backend > UM_OPENCL || device.index < 0 ||
        device.index >= MAX_DEVICES || seen[device.backend][device.index])
        return true;
    um_device_info info = {.size = sizeof info};
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = um_device_describe(device, &info);
    PyEval_RestoreThread(thread);
    /* The caller's own call reports a failure; and another thread may have come first. */
    if (status != UM_OK || seen[device.backend][device.index])
        return true;
    seen[device.backend][device.index] = true;
    return !info.warning[0] ||
           PyErr_WarnFormat(device_warning, 1, "%s:%d: %s", um_backend_name(device.backend),
                            device.index, info.warning) == 0;
}

static bool add_exceptions(PyObject *module) {
    error = PyErr_NewExceptionWithDoc(
        "unmoat.Error", "A device or a rank is missing, or has failed.", PyExc_RuntimeError, NULL);
    if (PyModule_AddObjectRef(module, "Error", error) < 0)
        return false;
    device_warning =
        PyErr_NewExceptionWithDoc("unmoat.DeviceWarning", "A device works, but not as it should.",
                                  PyExc_RuntimeWarning, NULL);
    if (PyModule_AddObjectRef(module, "DeviceWarning", device_warning) < 0)
        return false;
    unsupported_error = PyErr_NewExceptionWithDoc(
        "unmoat.UnsupportedError", "The arguments are valid, but not for this device or kernel.",
        PyExc_ValueError, NULL);
    return PyModule_AddObjectRef(module, "UnsupportedError", unsupported_error) == 0;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "unmoat._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && add_exceptions(module) &&
        PyModule_AddFunctions(module, um_py_device_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_blockwise_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_linear_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_optimizer_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_codec_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_expert_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_int8_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_sparse_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_sparse_structure_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_sparse_algebra_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_comm_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_comm_call_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_random_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_decoder_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_dense_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_xla_methods) == 0 &&
        PyModule_AddFunctions(module, um_py_timing_methods) == 0 &&
        PyModule_AddStringConstant(module, "version", um_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
