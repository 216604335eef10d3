/* What moves a communicator's data. It has one engine for CPU tensors and one for its device's. */
#ifndef UM_COMM_ENGINE_H
#define UM_COMM_ENGINE_H

#include "comm/group.h"

typedef struct um_engine um_engine;

/* The first member of each engine's state. It takes any count, 0 too, and any number of ranks. It
 * finds disagreements, and reports faults through the group. */
struct um_engine {
    int32_t kind; /* um_engine_kind */
    int64_t scratch_bytes;
    um_status (*run)(um_engine *engine, const um_collective *collective);
    um_status (*wait)(um_engine *engine, void *stream); /* NULL if `run` leaves nothing to do */
    void (*close)(um_engine *engine);                   /* frees it, and waits for no other rank */
};

typedef struct {
    um_group *group;
    const um_context *context; /* of the communicator's device */
    um_engine *cpu_engine;     /* for a device's engine; NULL if there is none */
} um_engine_setting;

/* Every rank calls the same one, and all succeed or all fail. After UM_UNAVAILABLE or
 * UM_UNSUPPORTED, whose message says why, they may try another. */
typedef um_status um_engine_opener(const um_engine_setting *setting, um_engine **engine);
um_engine_opener um_shared_memory_open, um_mpi_open, um_channels_open, um_nccl_open, um_staged_open;

/* Passes this thread's failure, if `status` is one, to the group, since others wait for it. */
um_status um_share_failure(um_group *group, um_status status);

/* Starts MPI if the program has not, and fills in ranks, rank and all_gather, which reads
 * `options` when it is called. */
um_status um_mpi_start(um_comm_options *options);

/* As in unmoat/comm.h, with checked arguments, for an engine of UM_ENGINE_CHANNELS. */
um_status um_channels_register(um_engine *engine, char *memory, int64_t bytes,
                               const um_comm_mapping *mapping, int32_t *number);
um_status um_channels_unregister(um_engine *engine, int32_t number);
um_status um_channels_get(um_engine *engine, int32_t number, int32_t peer, um_channel *channel);

/* Whether UNMOAT_COMM_DISABLE lists this word. For tests of the fallbacks, and to step round a
 * driver's bug. */
bool um_comm_is_disabled(const char *feature);

#endif
