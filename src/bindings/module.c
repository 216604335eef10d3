/* The module unmoat._native, and its exceptions. */
#include "bindings.h"

static PyObject *error, *unsupported_error;

PyObject *um_py_raise(um_status status) {
    PyObject *type = error;
    if (status == UM_INVALID)
        type = PyExc_ValueError;
    else if (status == UM_UNSUPPORTED)
        type = unsupported_error;
    return PyErr_Format(type, "%s", um_last_error());
}

static bool add_exceptions(PyObject *module) {
    error = PyErr_NewExceptionWithDoc("unmoat.Error",
                                      "A device is missing, is out of memory, or has failed.",
                                      PyExc_RuntimeError, NULL);
    if (PyModule_AddObjectRef(module, "Error", error) < 0)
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
        PyModule_AddFunctions(module, um_py_operation_methods) == 0 &&
        PyModule_AddStringConstant(module, "version", um_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
