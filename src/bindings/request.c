#include "request.h"

static _Thread_local const char *last_kernel_name;
static bool rounds_activations; /* guarded by the GIL */

/* A CPU call is complete on return, so its workspace needs no framework to order its reuse. */
static um_status run_on_cpu(um_py_operation perform, um_py_request *r, int64_t workspace_bytes) {
    const um_device cpu = {0};
    um_status status = um_memory_allocate(cpu, workspace_bytes, &r->call.workspace);
    if (status != UM_OK)
        return status;
    r->call.workspace_bytes = workspace_bytes;
    status = perform(r, NULL);
    um_memory_free(cpu, r->call.workspace);
    return status;
}

PyObject *um_py_plan_and_run(um_py_operation perform, um_py_request *r) {
    const um_device device = r->q ? r->q->data.device : r->in.device;
    if (!um_py_warn_once(device))
        return NULL;
    um_plan plan = {.size = sizeof plan};
    r->call.size = sizeof r->call;
    r->call.flags = rounds_activations ? UM_CALL_8BIT_ACTIVATIONS : 0;
    r->call.workspace_bytes = r->workspace_bytes;
    PyThreadState *thread = PyEval_SaveThread();
    um_status status = perform(r, &plan);
    bool on_cpu = device.backend == UM_CPU;
    bool has_room = on_cpu || plan.workspace_bytes <= r->call.workspace_bytes;
    if (status == UM_OK && has_room)
        status = on_cpu ? run_on_cpu(perform, r, plan.workspace_bytes) : perform(r, NULL);
    PyEval_RestoreThread(thread);
    if (status != UM_OK)
        return um_py_raise(status);
    if (has_room)
        last_kernel_name = plan.kernel;
    return PyLong_FromLongLong(has_room ? 0 : plan.workspace_bytes);
}

PyObject *um_py_last_kernel(PyObject *module, PyObject *unused) {
    return Py_BuildValue("z", last_kernel_name);
}

PyObject *um_py_allow_8bit_activations(PyObject *module, PyObject *allowed) {
    const bool before = rounds_activations;
    rounds_activations = allowed == Py_True;
    return PyBool_FromLong(before);
}

PyObject *um_py_kernel_name(PyObject *args, const char *(*name_of)(um_device, int32_t)) {
    um_device device;
    int index;
    if (!PyArg_ParseTuple(args, "O&i", um_py_to_device, &device, &index))
        return NULL;
    return Py_BuildValue("z", name_of(device, index));
}
