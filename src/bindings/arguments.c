/* Python objects to the library's structs. */
#include "bindings.h"

enum { ADDRESS, DEVICE, DTYPE, SHAPE, STRIDES, VIEW_FIELDS };

static const char capsule_name[] = "unmoat.quantized";

static bool check_tuple(PyObject *object, Py_ssize_t length, const char *what) {
    if (PyTuple_Check(object) && PyTuple_Size(object) == length)
        return true;
    PyErr_Format(PyExc_TypeError, "%s must be a tuple of %zd items", what, length);
    return false;
}

static bool read_int64(PyObject *object, int64_t *value) {
    *value = PyLong_AsLongLong(object);
    if (*value != -1 || !PyErr_Occurred())
        return true;
    if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "%R does not fit in 64 bits", object);
    }
    return false;
}

static bool read_int32(PyObject *object, int32_t *value) {
    int64_t wide;
    if (!read_int64(object, &wide))
        return false;
    *value = (int32_t)wide;
    if (*value != wide)
        PyErr_Format(PyExc_ValueError, "%R does not fit in 32 bits", object);
    return *value == wide;
}

bool um_py_read_dimensions(PyObject *tuple, int32_t *ndim, int64_t *values) {
    if (!PyTuple_Check(tuple)) {
        PyErr_SetString(PyExc_TypeError, "a shape and its strides must be tuples");
        return false;
    }
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > UM_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "an array has %zd dimensions; at most %d are allowed", count,
                     UM_MAX_DIMS);
        return false;
    }
    *ndim = (int32_t)count;
    for (Py_ssize_t d = 0; d < count; d++)
        if (!read_int64(PyTuple_GetItem(tuple, d), &values[d]))
            return false;
    return true;
}

int um_py_to_pointer(PyObject *object, void *pointer) {
    void *value = PyLong_AsVoidPtr(object);
    *(void **)pointer = value;
    return value || !PyErr_Occurred();
}

int um_py_to_device(PyObject *object, void *device) {
    um_device *out = device;
    return check_tuple(object, 2, "a device") &&
           read_int32(PyTuple_GetItem(object, 0), &out->backend) &&
           read_int32(PyTuple_GetItem(object, 1), &out->index);
}

int um_py_to_tensor(PyObject *object, void *tensor) {
    um_tensor *out = tensor;
    *out = (um_tensor){0};
    if (object == Py_None)
        return 1;
    if (!check_tuple(object, VIEW_FIELDS, "a view") ||
        !um_py_to_pointer(PyTuple_GetItem(object, ADDRESS), (void *)&out->base) ||
        !um_py_to_device(PyTuple_GetItem(object, DEVICE), &out->device) ||
        !read_int32(PyTuple_GetItem(object, DTYPE), &out->dtype) ||
        !um_py_read_dimensions(PyTuple_GetItem(object, SHAPE), &out->ndim, out->shape))
        return 0;
    PyObject *strides = PyTuple_GetItem(object, STRIDES);
    if (strides == Py_None) {
        *out = um_tensor_dense(out->base, out->device, out->dtype, out->ndim, out->shape);
        return 1;
    }
    return check_tuple(strides, out->ndim, "the strides") &&
           um_py_read_dimensions(strides, &out->ndim, out->strides);
}

int um_py_to_quantized(PyObject *object, void *quantized) {
    const um_quantized *held = PyCapsule_GetPointer(object, capsule_name);
    *(const um_quantized **)quantized = held;
    return held != NULL;
}

static void free_capsule(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, capsule_name));
}

PyObject *um_py_wrap_quantized(const um_quantized *quantized) {
    um_quantized *held = PyMem_Malloc(sizeof *held);
    if (!held)
        return PyErr_NoMemory();
    *held = *quantized;
    PyObject *capsule = PyCapsule_New(held, capsule_name, free_capsule);
    if (!capsule)
        PyMem_Free(held);
    return capsule;
}
