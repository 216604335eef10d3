/* What the files of the extension share. python/unmoat/_native.pyi describes its functions. */
#ifndef UNMOAT_BINDINGS_H
#define UNMOAT_BINDINGS_H

#include <Python.h>
#include <stdbool.h>

#include "unmoat/unmoat.h"

extern PyMethodDef um_py_device_methods[];
extern PyMethodDef um_py_codec_methods[];
extern PyMethodDef um_py_blockwise_methods[];
extern PyMethodDef um_py_linear_methods[];
extern PyMethodDef um_py_optimizer_methods[];
extern PyMethodDef um_py_expert_methods[];
extern PyMethodDef um_py_int8_methods[];
extern PyMethodDef um_py_sparse_methods[];
extern PyMethodDef um_py_sparse_structure_methods[];
extern PyMethodDef um_py_sparse_algebra_methods[];
extern PyMethodDef um_py_comm_methods[];
extern PyMethodDef um_py_comm_call_methods[];
extern PyMethodDef um_py_random_methods[];
extern PyMethodDef um_py_decoder_methods[];
extern PyMethodDef um_py_dense_methods[];
extern PyMethodDef um_py_xla_methods[];
extern PyMethodDef um_py_timing_methods[];

/* Sets the exception for a failed call of this thread, and returns NULL. */
PyObject *um_py_raise(um_status status);

/* Issues the device's warning, if it has one, on the first call for that device. False, with an
 * exception set, if the program has made warnings errors. */
bool um_py_warn_once(um_device device);

/* Converters for the "O&" format: they return 0, with an exception set, on failure. */
int um_py_to_pointer(PyObject *object, void *pointer);
int um_py_to_device(PyObject *object, void *device);
int um_py_to_tensor(PyObject *object, void *tensor);
int um_py_to_quantized(PyObject *object, void *quantized);

/* Reads a tuple of at most UM_MAX_DIMS sizes or strides. */
bool um_py_read_dimensions(PyObject *tuple, int32_t *ndim, int64_t *values);

/* A capsule that owns a copy of `quantized`, for um_py_to_quantized. */
PyObject *um_py_wrap_quantized(const um_quantized *quantized);

#endif
