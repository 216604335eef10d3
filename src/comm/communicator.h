/* What the files of the public API share. */
#ifndef UM_COMM_COMMUNICATOR_H
#define UM_COMM_COMMUNICATOR_H

#include "comm/engine.h"

struct um_comm {
    um_group *group;
    const um_context *context;
    um_engine *cpu_engine, *device_engine; /* NULL for UM_ENGINE_NONE */
    um_comm_info info;
};

/* Checks the caller's options, and fills in what they leave out. */
um_status um_comm_resolve_options(const um_comm_options *given, um_comm_options *options);
/* A collective call. What it has opened stays in `comm` even if it fails. */
um_status um_comm_open_engines(um_comm *comm, const um_comm_options *options);

/* Refuses a null pointer, and a forked child. */
um_status um_comm_check(const um_comm *comm);
/* For a checked communicator. Refuses a second thread; after UM_OK, um_group_end_call follows. */
um_status um_comm_begin_call(um_comm *comm, um_activity *before);

/* A tensor of a call. */
typedef struct {
    const char *name;
    const um_tensor *tensor; /* NULL if this rank has none */
    int64_t count, bytes;    /* these two are filled in by um_comm_check_operand */
} um_comm_operand;

um_status um_comm_check_rank(const um_comm *comm, const char *name, int32_t rank);
/* That it is dense and aligned, and on the CPU or the communicator's device. */
um_status um_comm_check_operand(const um_comm *comm, um_comm_operand *operand);
/* That checked operands, of which one may have no tensor, are on one device and within their
 * buffers, and either apart or in place. */
um_status um_comm_check_places(const um_comm *comm, const um_comm_operand *in,
                               const um_comm_operand *out, const um_collective *collective);

#endif
