/* Opens and closes MPI's engine. */
#include "comm/engines/mpi_engine.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "comm/engines/mpi_session.h"

enum { INBOXES_BYTES = 4 << 20, LEAST_PIECE_BYTES = 16 << 10, MOST_PIECE_BYTES = 256 << 10 };

static int32_t most_transfers(int32_t ranks) { return 2 * ranks + 2; }

/* Withdraws what receives it can. A send cannot be withdrawn. */
static um_status settle(um_mpi_engine *mpi, um_status status) {
    if (status == UM_OK)
        return UM_OK;
    mpi->has_failed = true;
    um_mpi_set_healthy(false);
    for (int32_t i = 0; i < most_transfers(mpi->ranks); i++) {
        um_mpi_transfer *transfer = &mpi->transfers[i];
        bool is_done = false;
        if (transfer->is_pending && transfer->inbox)
            um_mpi.MPI_Cancel(&transfer->request);
        if (transfer->is_pending && (um_mpi_test(&transfer->request, &is_done) || is_done))
            transfer->is_pending = false;
    }
    return status;
}

static um_status run(um_engine *engine, const um_collective *collective) {
    um_mpi_engine *mpi = (um_mpi_engine *)engine;
    UM_TRY(um_group_status(mpi->group));
    if (!um_mpi_is_running())
        return um_group_fail(mpi->group, "rank %d has finalised MPI", mpi->rank);
    return settle(mpi, collective->signature.kind == UM_KIND_SEND_RECV
                           ? um_mpi_run_messages(mpi, collective)
                           : um_mpi_run_collective(mpi, collective));
}

static void close_mpi(um_engine *engine) {
    um_mpi_engine *mpi = (um_mpi_engine *)engine;
    const bool is_sound = !mpi->has_failed && um_group_status(mpi->group) == UM_OK;
    if (!is_sound)
        um_mpi_set_healthy(false);
    /* After a fault stray messages may come, which would reach the communicator's successor. */
    if (mpi->has_comm && is_sound && um_mpi_is_running())
        um_mpi.MPI_Comm_free(&mpi->comm);
    for (int32_t i = 0; mpi->transfers && i < most_transfers(mpi->ranks); i++)
        if (mpi->transfers[i].is_pending) {
            /* MPI may yet use its memory, which therefore stays. */
            static _Atomic(um_mpi_engine *) abandoned;
            mpi->abandoned_before = atomic_exchange(&abandoned, mpi);
            return;
        }
    free(mpi->scratch);
    free(mpi->peers);
    free((void *)mpi->sources);
    free(mpi->transfers);
    free(mpi);
}

static um_status allocate(um_mpi_engine *mpi) {
    const size_t ranks = (size_t)mpi->ranks;
    mpi->piece_bytes =
        um_share_of_scratch(INBOXES_BYTES, mpi->ranks, LEAST_PIECE_BYTES, MOST_PIECE_BYTES);
    const size_t box_bytes = sizeof(um_mpi_box) + (size_t)mpi->piece_bytes;
    mpi->engine.scratch_bytes = (int64_t)(2 * ranks * box_bytes);
    mpi->scratch = malloc(2 * ranks * box_bytes);
    mpi->peers = calloc(ranks, sizeof *mpi->peers);
    mpi->sources = (const void **)calloc(ranks, sizeof *mpi->sources);
    mpi->transfers = calloc((size_t)most_transfers(mpi->ranks), sizeof *mpi->transfers);
    if (!mpi->scratch || !mpi->peers || !mpi->sources || !mpi->transfers)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host for MPI's engine");
    for (size_t rank = 0; rank < ranks; rank++) {
        mpi->peers[rank].inbox = (um_mpi_box *)(mpi->scratch + 2 * rank * box_bytes);
        mpi->peers[rank].outbox = (um_mpi_box *)(mpi->scratch + (2 * rank + 1) * box_bytes);
    }
    return UM_OK;
}

static um_status check_size(int32_t world, int32_t ranks) {
    return world == ranks
               ? UM_OK
               : um_fail(UM_UNSUPPORTED, "MPI joins all %d processes of its launcher, not %d ranks",
                         world, ranks);
}

/* All that can be known without starting MPI, which would wait for processes that never come. */
static um_status check_setting(const um_group_facts *facts) {
    for (int32_t rank = 0; rank < facts->ranks; rank++)
        if (rank != facts->rank &&
            facts->members[rank].machine == facts->members[facts->rank].machine &&
            facts->members[rank].process == facts->members[facts->rank].process)
            return um_fail(UM_UNSUPPORTED, "MPI joins processes, and ranks %d and %d share one",
                           facts->rank, rank);
    UM_TRY(um_mpi_load());
    const int32_t launched = um_mpi_launched_ranks();
    if (um_mpi_is_running() || launched < 0 || (!launched && facts->ranks == 1))
        return UM_OK;
    return launched ? check_size(launched, facts->ranks)
                    : um_fail(UM_UNAVAILABLE, "MPI needs ranks that mpiexec has started");
}

static um_status join_world(const um_group_facts *facts, int32_t *world_rank) {
    int32_t world;
    UM_TRY(um_mpi_begin(facts->timeout_seconds, &world, world_rank));
    return check_size(world, facts->ranks);
}

static um_status connect_ranks(um_mpi_engine *mpi) {
    const um_group_facts *facts = um_group_about(mpi->group);
    int32_t own = 0, *all = (int32_t *)mpi->scratch;
    UM_TRY(um_group_agree(mpi->group, join_world(facts, &own)));
    UM_TRY(um_group_all_gather(mpi->group, &own, all, sizeof own));
    for (int32_t rank = 0; rank < mpi->ranks; rank++)
        mpi->peers[rank].world_rank = all[rank];

    um_mpi_transfer *making = mpi->transfers;
    const int error = um_mpi.MPI_Comm_idup(um_mpi.world, &mpi->comm, &making->request);
    if (error)
        return um_group_fail(mpi->group, "rank %d cannot make a communicator of MPI's: %s",
                             mpi->rank, um_mpi_describe(error).text);
    making->peer = -1;
    making->is_pending = true;
    UM_TRY(settle(mpi, um_mpi_await(mpi, 1, false)));
    mpi->has_comm = true;
    um_mpi.MPI_Comm_set_errhandler(mpi->comm, um_mpi.errors_return);
    um_mpi_set_healthy(true);
    /* This makes MPI's connections, and keeps every rank polling until all have finished. */
    return settle(mpi, um_mpi_exchange(mpi, (um_signature){.kind = UM_KIND_BARRIER}));
}

um_status um_mpi_open(const um_engine_setting *setting, um_engine **engine) {
    const um_group_facts *facts = um_group_about(setting->group);
    UM_TRY(um_group_agree(setting->group, check_setting(facts)));
    um_mpi_engine *mpi = malloc(sizeof *mpi);
    if (!mpi)
        return um_group_agree(setting->group,
                              um_fail(UM_OUT_OF_MEMORY, "out of memory on the host for MPI"));
    *mpi = (um_mpi_engine){.engine = {.kind = UM_ENGINE_MPI, .run = run, .close = close_mpi},
                           .group = setting->group,
                           .ranks = facts->ranks,
                           .rank = facts->rank};
    um_status status = um_group_agree(setting->group, allocate(mpi));
    if (status == UM_OK)
        status = connect_ranks(mpi);
    if (status == UM_OK)
        *engine = &mpi->engine;
    else
        close_mpi(&mpi->engine);
    return status;
}
