/* CPU tensors over MPI's plain messages.
 *
 * MPI cannot be made to give up a transfer, so it never sees the caller's memory: each message is a
 * signature and a piece of data, in a box of our own. Nor does it see a dtype or a long count. */
#ifndef UM_COMM_ENGINES_MPI_ENGINE_H
#define UM_COMM_ENGINES_MPI_ENGINE_H

#include "comm/engines/common.h"
#include "comm/engines/mpi_library.h"

typedef struct {
    um_signature signature;
    char data[];
} um_mpi_box;

typedef struct {
    MPI_Request request;
    bool is_pending;
    int32_t peer;
    const um_mpi_box *inbox; /* NULL for a send */
    um_signature expected;
} um_mpi_transfer;

typedef struct {
    int32_t world_rank;
    um_mpi_box *inbox, *outbox;
    const char *gift; /* what um_mpi_exchange sends there */
    int64_t gift_bytes;
} um_mpi_peer;

typedef struct um_mpi_engine {
    um_engine engine;
    um_group *group;
    int32_t ranks, rank;
    MPI_Comm comm;
    bool has_comm, has_failed;
    int64_t piece_bytes; /* of a box's data */
    char *scratch;
    um_mpi_peer *peers;         /* [ranks] */
    const void **sources;       /* [ranks] */
    um_mpi_transfer *transfers; /* [2 * ranks + 2] */
    struct um_mpi_engine *abandoned_before;
} um_mpi_engine;

/* DATA is for collectives too, so that a rank in the wrong call gets the wrong signature. */
enum { UM_MPI_TAG_DATA, UM_MPI_TAG_READY };

/* Sends a box's signature and `bytes` of its data. */
um_status um_mpi_send(um_mpi_engine *mpi, um_mpi_transfer *transfer, int32_t peer, int tag,
                      const um_mpi_box *box, int64_t bytes);
um_status um_mpi_receive(um_mpi_engine *mpi, um_mpi_transfer *transfer, int32_t peer, int tag,
                         um_mpi_box *box, um_signature expected);
/* Waits for all of the first `count` transfers that are pending, or for any one. */
um_status um_mpi_await(um_mpi_engine *mpi, int32_t count, bool is_any_enough);
/* Sends every other rank its gift, which may be empty, and fills every other rank's inbox. */
um_status um_mpi_exchange(um_mpi_engine *mpi, um_signature signature);

um_status um_mpi_run_collective(um_mpi_engine *mpi, const um_collective *collective);
um_status um_mpi_run_messages(um_mpi_engine *mpi, const um_collective *collective);

#endif
