/* The path that every operation takes.
 *
 * Each takes its operands, then the stream, the forced kernel and the workspace. It returns 0 once
 * it has run; if a GPU's workspace is too small it runs nothing and returns the bytes that it
 * needs. So the caller allocates from its own framework, and only when the plan asks. */
#ifndef UNMOAT_BINDINGS_REQUEST_H
#define UNMOAT_BINDINGS_REQUEST_H

#include "bindings.h"

typedef struct {
    um_tensor in, out;
    um_tensor extra; /* the bias, or the flag for non-finite input */
    um_tensor experts, gammas, grad_y, grad_gammas;
    const um_quantized *q;
    um_moe_layer layer;
    int option; /* flags, or a scale layout */
    um_call call;
    long long workspace_bytes;
} um_py_request;

/* The end of every operation's format for PyArg_ParseTuple, and where those arguments go. */
#define UM_PY_CALL_FORMAT "O&zO&L"
#define UM_PY_CALL_FIELDS(r)                                                                       \
    um_py_to_pointer, &(r).call.stream, &(r).call.kernel, um_py_to_pointer, &(r).call.workspace,   \
        &(r).workspace_bytes

/* Plans if `plan` is given, and runs if not. */
typedef um_status (*um_py_operation)(const um_py_request *r, um_plan *plan);

/* The body of a um_py_operation, or of a um_py_sparse_operation. */
#define UM_PY_PERFORM(operation, ...)                                                              \
    (plan ? operation##_plan(__VA_ARGS__, plan) : operation(__VA_ARGS__))

PyObject *um_py_plan_and_run(um_py_operation perform, um_py_request *r);

/* The kernel that this thread ran last. */
PyObject *um_py_last_kernel(PyObject *module, PyObject *unused);
PyObject *um_py_allow_8bit_activations(PyObject *module, PyObject *allowed);

/* For `args` of a device and an index. */
PyObject *um_py_kernel_name(PyObject *args, const char *(*name_of)(um_device, int32_t));

#endif
