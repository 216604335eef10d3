/* The collectives, and registered memory. */
#include "comm.h"

/* As Kind, in python/unmoat/distributed/_calls.py. */
enum {
    BROADCAST = 1,
    SCATTER,
    GATHER,
    ALL_GATHER,
    ALL_TO_ALL,
    REDUCE,
    ALL_REDUCE,
    REDUCE_SCATTER,
    BARRIER,
    SEND_RECV,
    SEND,
    RECV,
    WAIT
};

typedef struct {
    int kind, reduction;
    int root, sender; /* `root` is also where a send goes */
    um_tensor in, out;
    um_call call;
} request;

static const um_tensor *if_given(const um_tensor *tensor) { return tensor->dtype ? tensor : NULL; }

static um_status perform(um_comm *comm, const request *r) {
    const um_tensor *in = if_given(&r->in), *out = if_given(&r->out);
    switch (r->kind) {
    case BROADCAST:
        return um_comm_broadcast(comm, in ? in : out, r->root, &r->call);
    case SCATTER:
        return um_comm_scatter(comm, in, out, r->root, &r->call);
    case GATHER:
        return um_comm_gather(comm, in, out, r->root, &r->call);
    case ALL_GATHER:
        return um_comm_all_gather(comm, in, out, &r->call);
    case ALL_TO_ALL:
        return um_comm_all_to_all(comm, in, out, &r->call);
    case REDUCE:
        return um_comm_reduce(comm, in, out, r->reduction, r->root, &r->call);
    case ALL_REDUCE:
        return um_comm_all_reduce(comm, in, out, r->reduction, &r->call);
    case REDUCE_SCATTER:
        return um_comm_reduce_scatter(comm, in, out, r->reduction, &r->call);
    case BARRIER:
        return um_comm_barrier(comm);
    case SEND_RECV:
        return um_comm_send_recv(comm, in, r->root, out, r->sender, &r->call);
    case SEND:
        return um_comm_send(comm, in, r->root, &r->call);
    case RECV:
        return um_comm_recv(comm, out, r->sender, &r->call);
    default:
        return um_comm_wait(comm, r->call.stream);
    }
}

static PyObject *comm_run(PyObject *module, PyObject *args) {
    request r = {.call.size = sizeof r.call};
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "OiO&O&iiiO&", &capsule, &r.kind, um_py_to_tensor, &r.in,
                          um_py_to_tensor, &r.out, &r.reduction, &r.root, &r.sender,
                          um_py_to_pointer, &r.call.stream))
        return NULL;
    um_py_comm *held = um_py_comm_enter(capsule);
    return held && um_py_comm_leave(held, perform(held->comm, &r)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *comm_register(PyObject *module, PyObject *args) {
    PyObject *capsule;
    um_tensor memory;
    int32_t region;
    if (!PyArg_ParseTuple(args, "OO&", &capsule, um_py_to_tensor, &memory))
        return NULL;
    um_py_comm *held = um_py_comm_enter(capsule);
    if (!held || !um_py_comm_leave(held, um_comm_register(held->comm, &memory, NULL, &region)))
        return NULL;
    return PyLong_FromLong(region);
}

static PyObject *comm_unregister(PyObject *module, PyObject *args) {
    PyObject *capsule;
    int region;
    if (!PyArg_ParseTuple(args, "Oi", &capsule, &region))
        return NULL;
    um_py_comm *held = um_py_comm_enter(capsule);
    if (!held || !um_py_comm_leave(held, um_comm_unregister(held->comm, region)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *comm_channel(PyObject *module, PyObject *args) {
    PyObject *capsule;
    int region, peer;
    um_channel channel;
    if (!PyArg_ParseTuple(args, "Oii", &capsule, &region, &peer))
        return NULL;
    um_py_comm *held = um_py_comm_enter(capsule);
    if (!held || !um_py_comm_leave(held, um_comm_channel(held->comm, region, peer, &channel)))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)&channel, sizeof channel);
}

PyMethodDef um_py_comm_call_methods[] = {
    {"comm_run", comm_run, METH_VARARGS, NULL},
    {"comm_register", comm_register, METH_VARARGS, NULL},
    {"comm_unregister", comm_unregister, METH_VARARGS, NULL},
    {"comm_channel", comm_channel, METH_VARARGS, NULL},
    {0},
};
