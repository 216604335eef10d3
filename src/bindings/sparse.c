/* The arguments of sparse calls, and their analyses. */
#include "sparse.h"

#include <string.h>

enum { CALL_ARGUMENTS = 4 };

static const char capsule_name[] = "unmoat.sparse_analysis";

typedef struct {
    um_py_sparse_request operands;
    um_py_sparse_operation perform;
    bool analyzes;
} request;

static bool read_matrix(PyObject *object, um_sparse *matrix) {
    if (object == Py_None)
        return true;
    long long format, rows, columns;
    if (!PyArg_Parse(object, "(LILLO&O&O&)", &format, &matrix->flags, &rows, &columns,
                     um_py_to_tensor, &matrix->outer, um_py_to_tensor, &matrix->inner,
                     um_py_to_tensor, &matrix->values))
        return false;
    matrix->size = sizeof *matrix;
    matrix->format = format;
    matrix->rows = rows;
    matrix->columns = columns;
    return true;
}

static bool read_scalar(PyObject *object, um_scalar *scalar) {
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object)) {
        scalar->real = PyFloat_AsDouble(object);
        return !PyErr_Occurred();
    }
    /* Through complex(), since NumPy's complex64 would pass for a float and lose half. */
    PyObject *number = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, object, NULL);
    if (!number)
        return false;
    *scalar = (um_scalar){PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)};
    Py_DECREF(number);
    return true;
}

static bool read_rule(PyObject *object, um_compress_rule *rule) {
    long long lowest, highest;
    if (!PyArg_Parse(object, "(IdLL)", &rule->flags, &rule->tolerance, &lowest, &highest))
        return false;
    rule->size = sizeof *rule;
    rule->lowest = lowest;
    rule->highest = highest;
    return true;
}

static bool read_analysis(PyObject *object, um_sparse_analysis **analysis) {
    *analysis = PyCapsule_GetPointer(object, capsule_name);
    return *analysis != NULL;
}

static bool read_found(PyObject *object, uint32_t **found) {
    if (!PyByteArray_Check(object) || PyByteArray_Size(object) != sizeof **found) {
        PyErr_SetString(PyExc_TypeError, "found must be a bytearray of 4 bytes");
        return false;
    }
    *found = (void *)PyByteArray_AsString(object);
    return true;
}

static bool read_operand(char letter, PyObject *object, request *whole) {
    um_py_sparse_request *r = &whole->operands;
    switch (letter) {
    case 'a':
        return read_matrix(object, &r->a);
    case 'b':
        return read_matrix(object, &r->b);
    case 'd':
        return read_matrix(object, &r->d);
    case 'o':
        return read_matrix(object, &r->out);
    case 'x':
        return um_py_to_tensor(object, &r->x);
    case 'y':
        return um_py_to_tensor(object, &r->y);
    case 'p':
        return um_py_to_tensor(object, &r->pivot);
    case 'A':
        return read_scalar(object, &r->alpha);
    case 'B':
        return read_scalar(object, &r->beta);
    case 'i':
        return PyArg_Parse(object, "I", &r->option);
    case 'r':
        return read_rule(object, &r->rule);
    case 'f':
        return read_found(object, &r->found);
    case 'N':
        whole->analyzes = true;
        return read_analysis(object, &r->analysis);
    default:
        return object == Py_None || read_analysis(object, &r->analysis);
    }
}

static um_status perform_request(const um_py_request *common, um_plan *plan) {
    const request *whole = (const request *)common;
    um_py_sparse_request r = whole->operands;
    um_sparse_analysis scratch;
    if (whole->analyzes && !r.analysis->memory && !plan)
        return UM_OK;
    if (whole->analyzes && r.analysis->memory && plan) { /* planning again must not undo placing */
        scratch = *r.analysis;
        r.analysis = &scratch;
    }
    return whole->perform(&r, plan);
}

PyObject *um_py_sparse_run(PyObject *args, const char *signature, um_py_sparse_operation perform) {
    request whole = {.perform = perform};
    um_py_sparse_request *r = &whole.operands;
    const Py_ssize_t count = (Py_ssize_t)strlen(signature);
    if (PyTuple_Size(args) != count + CALL_ARGUMENTS)
        return PyErr_Format(PyExc_TypeError, "the call takes %zd arguments",
                            count + CALL_ARGUMENTS);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_operand(signature[i], PyTuple_GetItem(args, i), &whole))
            return NULL;
    PyObject *call = PyTuple_GetSlice(args, count, count + CALL_ARGUMENTS);
    const bool read =
        call && PyArg_ParseTuple(call, UM_PY_CALL_FORMAT, UM_PY_CALL_FIELDS(r->common));
    Py_XDECREF(call);
    if (!read)
        return NULL;
    r->common.in.device = r->a.size ? r->a.values.device : r->x.device;
    return um_py_plan_and_run(perform_request, &r->common);
}

static void free_analysis(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, capsule_name));
}

static PyObject *new_analysis(PyObject *module, PyObject *unused) {
    um_sparse_analysis *analysis = PyMem_Malloc(sizeof *analysis);
    if (!analysis)
        return PyErr_NoMemory();
    *analysis = (um_sparse_analysis){.size = sizeof *analysis};
    PyObject *capsule = PyCapsule_New(analysis, capsule_name, free_analysis);
    if (!capsule)
        PyMem_Free(analysis);
    return capsule;
}

static PyObject *analysis_sizes(PyObject *module, PyObject *capsule) {
    um_sparse_analysis *analysis;
    if (!read_analysis(capsule, &analysis))
        return NULL;
    return Py_BuildValue("LL", (long long)analysis->memory_bytes, (long long)analysis->entries);
}

static PyObject *analysis_place(PyObject *module, PyObject *args) {
    PyObject *capsule;
    void *memory;
    um_sparse_analysis *analysis;
    if (!PyArg_ParseTuple(args, "OO&", &capsule, um_py_to_pointer, &memory) ||
        !read_analysis(capsule, &analysis))
        return NULL;
    analysis->memory = memory;
    return Py_NewRef(Py_None);
}

static PyObject *kernel_name(PyObject *module, PyObject *args) {
    um_device device;
    int operation, index;
    if (!PyArg_ParseTuple(args, "iO&i", &operation, um_py_to_device, &device, &index))
        return NULL;
    return Py_BuildValue("z", um_sparse_kernel_name(device, operation, index));
}

PyMethodDef um_py_sparse_methods[] = {
    {"sparse_analysis", new_analysis, METH_NOARGS, NULL},
    {"sparse_analysis_sizes", analysis_sizes, METH_O, NULL},
    {"sparse_analysis_place", analysis_place, METH_VARARGS, NULL},
    {"sparse_kernel_name", kernel_name, METH_VARARGS, NULL},
    {0},
};
