/* Collectives among *ranks*: processes, or threads of one, on one machine or several.
 *
 * Every rank makes the same collective calls in the same order. A communicator serves one call at a
 * time: one thread at once, and on a GPU in the order of one stream. Tensors are dense, of any
 * shape, aligned to their elements, and lie on the CPU or on the communicator's device; all ranks
 * choose alike. No call needs workspace. Calls on CPU tensors are complete on return.
 *
 * Every wait has a deadline. A rank that is missing, has ended or stalls, and ranks that disagree
 * on a call, give UM_COMM_FAULT with a message that names them. On a GPU a later call or
 * um_comm_wait reports it. Outputs are then undefined, and the communicator can only be freed. */
#ifndef UNMOAT_COMM_H
#define UNMOAT_COMM_H

#include "channel.h"
#include "core.h"

UM_BEGIN_DECLS

typedef struct um_comm um_comm;

/* What moves the data. */
typedef enum {
    UM_ENGINE_AUTO = 0,
    UM_ENGINE_SHARED_MEMORY = 1, /* CPU tensors, on one machine */
    UM_ENGINE_MPI = 2,           /* CPU tensors; the ranks are those of MPI_COMM_WORLD */
    UM_ENGINE_CHANNELS = 3,      /* GPUs of one machine that reach each other's memory */
    UM_ENGINE_NCCL = 4,          /* or RCCL */
    UM_ENGINE_STAGED = 5,        /* device tensors through the CPU's engine; each call waits */
    UM_ENGINE_NONE = 6           /* tensors of that kind are refused */
} um_engine_kind;

/* Gives every rank the `bytes` of each, in rank order, and returns 0 if it could. */
typedef int32_t (*um_all_gather_callback)(void *context, const void *own, void *all, int64_t bytes);

enum { UM_COMM_START_BY_MPI = 1 };

/* Ranks find rank 0 by `all_gather` if it is given, by MPI if the flag says so, and otherwise at
 * `host` and `port`. With `ranks` 0, what is not given comes from the variables of mpiexec or
 * torchrun. */
typedef struct {
    uint32_t size;
    uint32_t flags;
    int32_t ranks, rank;
    um_device device;
    const char *host;       /* where rank 0 listens; NULL for UNMOAT_HOST, or else loopback */
    const char *token;      /* NULL for UNMOAT_TOKEN. Needed to listen anywhere but on loopback */
    int64_t port;           /* 0 for UNMOAT_PORT, or else 13333 */
    double timeout_seconds; /* of joining and of each wait; 0 for 300 */
    int32_t cpu_engine, device_engine; /* um_engine_kind; AUTO goes by where the ranks are */
    um_all_gather_callback all_gather;
    void *all_gather_context;
    /* May be NULL. A call that waits on the host asks it every 50 ms or so, in the caller's
     * thread; if it is not 0, the communicator fails. */
    int32_t (*is_cancelled)(void *context);
    void *cancel_context;
} um_comm_options;

/* Returns when every rank has joined. */
UM_API um_status um_comm_create(const um_comm_options *options, um_comm **comm);
/* Waits for all the work of this process on the device, and so spoils any graph capture that is
 * under way there. It does not wait for other ranks to free theirs. NULL is allowed. */
UM_API void um_comm_free(um_comm *comm);

typedef struct {
    uint32_t size;
    int32_t ranks, rank;
    int32_t machines;
    um_device device;
    int32_t cpu_engine, device_engine; /* um_engine_kind */
    int64_t scratch_bytes; /* of this rank, on the host and the device; it never grows */
    char note[256];        /* why an engine is STAGED or NONE */
} um_comm_info;

UM_API um_status um_comm_describe(const um_comm *comm, um_comm_info *info);
/* "shared_memory", "channels" and so on, or NULL past the last. */
UM_API const char *um_engine_name(int32_t engine);

/* Waits for the work in `stream`, and reports a fault of any call so far. */
UM_API um_status um_comm_wait(um_comm *comm, void *stream);

/* Every rank gets the same bits. Our own engines take the ranks in order, f16 and bf16 in f32.
 * Integers wrap round, and their average is cut towards 0. MAX and MIN keep a NaN, and refuse
 * complex values. */
typedef enum { UM_SUM = 1, UM_PROD = 2, UM_MAX = 3, UM_MIN = 4, UM_AVG = 5 } um_reduction;

/* Below, a *stack* holds a block for each rank, each as large as the other tensor. A call is in
 * place if its tensors are the same memory, or one is this rank's block of the other; any other
 * overlap is refused. What only the root needs may be NULL elsewhere. */

UM_API um_status um_comm_broadcast(um_comm *comm, const um_tensor *data, int32_t root,
                                   const um_call *call);
UM_API um_status um_comm_reduce(um_comm *comm, const um_tensor *in, const um_tensor *out,
                                int32_t reduction, int32_t root, const um_call *call);
UM_API um_status um_comm_all_reduce(um_comm *comm, const um_tensor *in, const um_tensor *out,
                                    int32_t reduction, const um_call *call);
UM_API um_status um_comm_reduce_scatter(um_comm *comm, const um_tensor *in_stack,
                                        const um_tensor *out, int32_t reduction,
                                        const um_call *call);
UM_API um_status um_comm_all_gather(um_comm *comm, const um_tensor *in, const um_tensor *out_stack,
                                    const um_call *call);
UM_API um_status um_comm_scatter(um_comm *comm, const um_tensor *in_stack, const um_tensor *out,
                                 int32_t root, const um_call *call);
UM_API um_status um_comm_gather(um_comm *comm, const um_tensor *in, const um_tensor *out_stack,
                                int32_t root, const um_call *call);
/* Block j of the result is rank j's block for this rank. */
UM_API um_status um_comm_all_to_all(um_comm *comm, const um_tensor *in_stack,
                                    const um_tensor *out_stack, const um_call *call);
/* Returns when every rank has called it. It does not wait for any stream. */
UM_API um_status um_comm_barrier(um_comm *comm);

/* Between two ranks; messages arrive in order. A send may wait for its receive. */
UM_API um_status um_comm_send(um_comm *comm, const um_tensor *in, int32_t to, const um_call *call);
UM_API um_status um_comm_recv(um_comm *comm, const um_tensor *out, int32_t from,
                              const um_call *call);
/* Both at once. `to` and `from` may both be this rank. */
UM_API um_status um_comm_send_recv(um_comm *comm, const um_tensor *in, int32_t to,
                                   const um_tensor *out, int32_t from, const um_call *call);

/* Registered memory, for UM_ENGINE_CHANNELS. Collectives whose tensors all lie in it skip the
 * scratch, and a kernel of the caller's reaches it through channel.h. */

/* For memory that the caller has already mapped on every rank. */
typedef struct {
    uint32_t size;
    uint32_t flags;     /* none yet */
    void *const *peers; /* [ranks]: where this rank sees each rank's memory */
    void *multicast;    /* where a store reaches all of them, or NULL */
} um_comm_mapping;

/* A collective call, which waits. Each rank gives dense memory of its own, which must outlive the
 * region. `mapping` may be NULL. Regions have the same number on every rank. */
UM_API um_status um_comm_register(um_comm *comm, const um_tensor *memory,
                                  const um_comm_mapping *mapping, int32_t *region);
/* A collective call, which waits for the device. */
UM_API um_status um_comm_unregister(um_comm *comm, int32_t region);
/* A value to pass to a kernel. It holds until the region is unregistered. */
UM_API um_status um_comm_channel(um_comm *comm, int32_t region, int32_t peer, um_channel *channel);

UM_END_DECLS

#endif
