/* Lets ranks find each other through MPI_COMM_WORLD. */
#include <stdlib.h>
#include <string.h>

#include "comm/engines/common.h"
#include "comm/engines/mpi_session.h"

/* Each rank scatters its bytes. Unlike one all-gather, that shows who is missing, and unlike plain
 * messages it cannot meet a receive of the program's. */
typedef struct {
    int32_t ranks, rank;
    int bytes;
    MPI_Request *requests;
    int *counts, *places;
    char *copies, *all;
} meeting;

static int post(const meeting *met, const void *own) {
    for (int32_t rank = 0; rank < met->ranks; rank++) {
        met->counts[rank] = met->bytes;
        met->places[rank] = rank * met->bytes;
        memcpy(met->copies + met->places[rank], own, (size_t)met->bytes);
    }
    int error = 0;
    for (int32_t root = 0; root < met->ranks && !error; root++)
        error = um_mpi.MPI_Iscatterv(met->copies, met->counts, met->places, um_mpi.byte,
                                     met->all + met->places[root], met->bytes, um_mpi.byte, root,
                                     um_mpi.world, &met->requests[root]);
    return error;
}

static um_status meet(const meeting *met, const um_comm_options *options, const void *own) {
    int error = post(met, own);
    const double since = um_seconds();
    double asked_at = since;
    for (int32_t turn = 1; turn <= met->ranks && !error; turn++) {
        const int32_t root = (met->rank + turn) % met->ranks; /* its own is last */
        bool is_done;
        while (!(error = um_mpi_test(&met->requests[root], &is_done)) && !is_done) {
            const double now = um_seconds();
            if (now - since > options->timeout_seconds)
                return um_fail(UM_COMM_FAULT, "rank %d did not join within %g s", root,
                               options->timeout_seconds);
            if (options->is_cancelled && now - asked_at >= UM_CANCELLATION_SECONDS) {
                asked_at = now;
                if (options->is_cancelled(options->cancel_context))
                    return um_fail(UM_COMM_FAULT, "rank %d was interrupted", met->rank);
            }
            um_poll_pause(since);
        }
    }
    return error ? um_fail(UM_COMM_FAULT, "MPI cannot reach the other ranks: %s",
                           um_mpi_describe(error).text)
                 : UM_OK;
}

static int32_t gather_over_world(void *context, const void *own, void *all, int64_t bytes) {
    static void *abandoned; /* MPI may yet write there, and the world is out of step */
    if (abandoned)
        return um_fail(UM_COMM_FAULT, "an earlier start through MPI is still waiting for a rank");
    meeting met = {.bytes = (int)bytes};
    um_mpi.MPI_Comm_size(um_mpi.world, &met.ranks);
    um_mpi.MPI_Comm_rank(um_mpi.world, &met.rank);
    const size_t ranks = (size_t)met.ranks;
    met.requests = calloc(ranks, sizeof(MPI_Request) + 2 * (sizeof(int) + (size_t)bytes));
    if (!met.requests)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while starting through MPI");
    met.counts = (int *)(met.requests + ranks);
    met.places = met.counts + ranks;
    met.copies = (char *)(met.places + ranks);
    met.all = met.copies + ranks * (size_t)bytes;

    const um_status status = meet(&met, context, own);
    um_mpi_set_healthy(status == UM_OK);
    if (status != UM_OK) {
        abandoned = met.requests;
        return status;
    }
    memcpy(all, met.all, ranks * (size_t)bytes);
    free(met.requests);
    return 0;
}

um_status um_mpi_start(um_comm_options *options) {
    int32_t ranks, rank;
    UM_TRY(um_mpi_begin(options->timeout_seconds, &ranks, &rank));
    if (options->ranks && (options->ranks != ranks || options->rank != rank))
        return um_fail(UM_INVALID, "this is given as rank %d of %d, but to MPI it is rank %d of %d",
                       options->rank, options->ranks, rank, ranks);
    options->ranks = ranks;
    options->rank = rank;
    options->all_gather = gather_over_world;
    options->all_gather_context = options;
    return UM_OK;
}
