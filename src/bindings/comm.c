/* The life of a communicator: joining, one call at a time, interruption and closing. */
#include "comm.h"

#include <pthread.h>
#include <string.h>

static const char capsule_name[] = "unmoat.comm";

/* A forked child, such as a data loader's, must neither use nor free its parent's. */
static unsigned forks;

static void count_fork(void) { forks++; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static void free_comm(um_py_comm *held) {
    um_comm *comm = held->comm;
    held->comm = NULL;
    if (!comm || held->forks != forks)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    um_comm_free(comm);
    PyEval_RestoreThread(thread);
}

static void free_capsule(PyObject *capsule) {
    um_py_comm *held = PyCapsule_GetPointer(capsule, capsule_name);
    free_comm(held);
    PyMem_Free(held);
}

static void release_gil(um_py_comm *held) {
    held->caller = PyThreadState_Get();
    PyEval_SaveThread();
}

um_py_comm *um_py_comm_enter(PyObject *capsule) {
    um_py_comm *held = PyCapsule_GetPointer(capsule, capsule_name);
    if (!held)
        return NULL;
    const char *refusal = NULL;
    if (held->forks != forks)
        refusal = "the communicator belongs to the process that this one was forked from";
    else if (held->is_closing)
        refusal = "the communicator is closed";
    else if (held->caller)
        refusal = "the communicator serves one call at a time, and another is in progress";
    if (refusal) {
        PyErr_SetString(PyExc_ValueError, refusal);
        return NULL;
    }
    release_gil(held);
    return held;
}

bool um_py_comm_leave(um_py_comm *held, um_status status) {
    PyEval_RestoreThread(held->caller);
    held->caller = NULL;
    /* An exception of a signal handler or of all_gather is the cause, so it stands. */
    if (status != UM_OK && !PyErr_Occurred())
        um_py_raise(status);
    if (held->is_closing)
        free_comm(held);
    return !PyErr_Occurred();
}

static int32_t is_cancelled(void *context) {
    um_py_comm *held = context;
    PyEval_RestoreThread(held->caller);
    const bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return has_raised || held->is_closing;
}

static bool call_all_gather(const um_py_comm *held, const void *own, void *all, int64_t bytes) {
    PyObject *given = PyBytes_FromStringAndSize(own, (Py_ssize_t)bytes);
    PyObject *stack = given ? PyObject_CallFunctionObjArgs(held->all_gather, given, NULL) : NULL;
    char *data;
    Py_ssize_t size;
    if (stack && PyBytes_AsStringAndSize(stack, &data, &size) == 0) {
        if (size == bytes * held->ranks)
            memcpy(all, data, (size_t)size);
        else
            PyErr_Format(PyExc_ValueError, "all_gather gave %zd bytes, and not %lld for each rank",
                         size, (long long)bytes);
    }
    Py_XDECREF(given);
    Py_XDECREF(stack);
    return !PyErr_Occurred();
}

static int32_t all_gather(void *context, const void *own, void *all, int64_t bytes) {
    um_py_comm *held = context;
    PyEval_RestoreThread(held->caller);
    const bool is_done = !PyErr_Occurred() && call_all_gather(held, own, all, bytes);
    PyEval_SaveThread();
    return !is_done;
}

static PyObject *comm_create(PyObject *module, PyObject *args) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    um_comm_options options = {.size = sizeof options};
    long long port;
    PyObject *callback;
    if (!PyArg_ParseTuple(args, "iiO&zzLdIiiO", &options.ranks, &options.rank, um_py_to_device,
                          &options.device, &options.host, &options.token, &port,
                          &options.timeout_seconds, &options.flags, &options.cpu_engine,
                          &options.device_engine, &callback) ||
        !um_py_warn_once(options.device))
        return NULL;
    pthread_once(&once, watch_forks);
    um_py_comm *held = PyMem_Malloc(sizeof *held);
    if (!held)
        return PyErr_NoMemory();
    *held = (um_py_comm){.forks = forks, .all_gather = callback, .ranks = options.ranks};
    PyObject *capsule = PyCapsule_New(held, capsule_name, free_capsule);
    if (!capsule) {
        PyMem_Free(held);
        return NULL;
    }
    options.port = port;
    options.all_gather = callback == Py_None ? NULL : all_gather;
    options.all_gather_context = held;
    options.is_cancelled = is_cancelled;
    options.cancel_context = held;
    release_gil(held);
    if (!um_py_comm_leave(held, um_comm_create(&options, &held->comm)))
        Py_CLEAR(capsule);
    return capsule;
}

/* A call in progress is cancelled, and frees the communicator as it ends. */
static PyObject *comm_close(PyObject *module, PyObject *capsule) {
    um_py_comm *held = PyCapsule_GetPointer(capsule, capsule_name);
    if (!held)
        return NULL;
    held->is_closing = true;
    if (!held->caller)
        free_comm(held);
    return Py_NewRef(Py_None);
}

static PyObject *comm_describe(PyObject *module, PyObject *capsule) {
    um_comm_info info = {.size = sizeof info};
    um_py_comm *held = um_py_comm_enter(capsule);
    if (!held || !um_py_comm_leave(held, um_comm_describe(held->comm, &info)))
        return NULL;
    return Py_BuildValue("{si si si si si sL ss}", "ranks", info.ranks, "rank", info.rank,
                         "machines", info.machines, "cpu_engine", info.cpu_engine, "device_engine",
                         info.device_engine, "scratch_bytes", (long long)info.scratch_bytes, "note",
                         info.note);
}

static PyObject *engine_name(PyObject *module, PyObject *args) {
    int engine;
    if (!PyArg_ParseTuple(args, "i", &engine))
        return NULL;
    return Py_BuildValue("z", um_engine_name(engine));
}

PyMethodDef um_py_comm_methods[] = {
    {"comm_create", comm_create, METH_VARARGS, NULL},
    {"comm_close", comm_close, METH_O, NULL},
    {"comm_describe", comm_describe, METH_O, NULL},
    {"engine_name", engine_name, METH_VARARGS, NULL},
    {0},
};
