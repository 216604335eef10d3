/* A communicator as Python holds it, in a capsule. */
#ifndef UNMOAT_BINDINGS_COMM_H
#define UNMOAT_BINDINGS_COMM_H

#include <stdatomic.h>

#include "bindings.h"

typedef struct {
    um_comm *comm;         /* NULL once closed */
    PyThreadState *caller; /* of the call in progress, which has released the GIL */
    atomic_bool is_closing;
    unsigned forks;       /* of the process, when it was made */
    PyObject *all_gather; /* borrowed, while joining */
    int64_t ranks;        /* likewise */
} um_py_comm;

/* Claims the communicator for one call and releases the GIL; or returns NULL with an exception. */
um_py_comm *um_py_comm_enter(PyObject *capsule);
/* Undoes that. False, with an exception set, if the call failed. */
bool um_py_comm_leave(um_py_comm *held, um_status status);

#endif
