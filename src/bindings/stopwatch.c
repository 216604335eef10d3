#include "stopwatch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "comm/engines/mpi_library.h"
#include "unmoat/comm.h"

enum { ROUNDS = 5, MOST_CALLS = 1000000, PAGE_BYTES = 4096 };
enum { OURS, MPI, CONTESTANTS };
static const char *const contestant_names[CONTESTANTS] = {"unmoat", "mpi"};

typedef struct {
    um_comm *comm;
    int32_t ranks, rank, contestants;
    double round_seconds;
    bool gathers;
    um_tensor in, out;
} race;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static const char *operation_name(const race *r) {
    return r->gathers ? "all_gather" : "all_reduce";
}

static um_status mpi_status(int error) {
    return error ? um_fail(UM_COMM_FAULT, "MPI failed: %s", um_mpi_describe(error).text) : UM_OK;
}

static um_status call(const race *r, int contestant) {
    if (contestant == OURS)
        return r->gathers ? um_comm_all_gather(r->comm, &r->in, &r->out, NULL)
                          : um_comm_all_reduce(r->comm, &r->in, &r->out, UM_SUM, NULL);
    const int count = (int)r->in.shape[0];
    return mpi_status(r->gathers ? um_mpi.MPI_Allgather(r->in.base, count, um_mpi.f32, r->out.base,
                                                        count, um_mpi.f32, um_mpi.world)
                                 : um_mpi.MPI_Allreduce(r->in.base, r->out.base, count, um_mpi.f32,
                                                        um_mpi.sum, um_mpi.world));
}

/* Whole numbers, whose sums are exact in any order. */
static float pattern(int64_t index) { return (float)(((uint32_t)index * 2654435761u >> 22) + 1); }

static um_status check(const race *r, int contestant) {
    float *out = r->out.base;
    const int64_t count = r->in.shape[0];
    memset(out, 0, r->out.shape[0] * sizeof *out);
    UM_TRY(call(r, contestant));
    const int32_t sum_of_ranks = r->ranks * (r->ranks - 1) / 2;
    const float copies = r->gathers ? 1 : (float)r->ranks;
    int wrong = 0;
    for (int32_t block = 0; block < (r->gathers ? r->ranks : 1); block++, out += count) {
        const float added = (float)(r->gathers ? block : sum_of_ranks);
        for (int64_t i = 0; i < count; i++)
            wrong |= out[i] != copies * pattern(i) + added;
    }
    return !wrong ? UM_OK
                  : um_fail(UM_COMM_FAULT, "%s gave rank %d a wrong %s of %" PRId64 " f32",
                            contestant_names[contestant], r->rank, operation_name(r), count);
}

/* For one call, on the slowest rank. */
static um_status time_calls(const race *r, int contestant, int64_t calls, double *seconds) {
    UM_TRY(contestant == OURS ? um_comm_barrier(r->comm)
                              : mpi_status(um_mpi.MPI_Barrier(um_mpi.world)));
    const double start = now();
    for (int64_t i = 0; i < calls; i++)
        UM_TRY(call(r, contestant));
    *seconds = (now() - start) / (double)calls;
    const um_tensor slowest = um_tensor_dense(seconds, (um_device){0}, UM_F64, 0, NULL);
    return um_comm_all_reduce(r->comm, &slowest, &slowest, UM_MAX, NULL);
}

/* It also warms up. */
static um_status count_calls(const race *r, int contestant, int64_t *calls) {
    double seconds;
    for (*calls = 1;; *calls *= 4) {
        UM_TRY(time_calls(r, contestant, *calls, &seconds));
        if (4 * seconds * (double)*calls >= r->round_seconds || *calls >= MOST_CALLS)
            break;
    }
    *calls = um_max(1, (int64_t)(r->round_seconds / seconds));
    return UM_OK;
}

static um_status run_race(const race *r) {
    int64_t calls[CONTESTANTS];
    double seconds[CONTESTANTS][ROUNDS];
    for (int contestant = 0; contestant < r->contestants; contestant++) {
        UM_TRY(check(r, contestant));
        UM_TRY(count_calls(r, contestant, &calls[contestant]));
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int contestant = 0; contestant < r->contestants; contestant++)
            UM_TRY(time_calls(r, contestant, calls[contestant], &seconds[contestant][round]));
    if (r->rank)
        return UM_OK;
    printf("{\"operation\": \"%s\", \"ranks\": %d, \"size\": %" PRId64, operation_name(r), r->ranks,
           r->in.shape[0] * (int64_t)sizeof(float));
    for (int contestant = 0; contestant < r->contestants; contestant++) {
        printf(", \"%s\": [", contestant_names[contestant]);
        for (int round = 0; round < ROUNDS; round++)
            printf("%.4g%s", seconds[contestant][round], round + 1 < ROUNDS ? ", " : "]");
    }
    puts("}");
    fflush(stdout);
    return UM_OK;
}

static um_status run_races(race *r, const um_stopwatch_plan *plan, float *in, float *out) {
    for (int gathers = 0; gathers <= 1; gathers++) {
        r->gathers = gathers;
        for (int32_t i = 0; i < plan->size_count; i++) {
            const int64_t count = plan->sizes[i] / (int64_t)sizeof(float);
            const int64_t out_count = count * (gathers ? r->ranks : 1);
            r->in = um_tensor_dense(in, (um_device){0}, UM_F32, 1, &count);
            r->out = um_tensor_dense(out, (um_device){0}, UM_F32, 1, &out_count);
            UM_TRY(run_race(r));
        }
    }
    return UM_OK;
}

static int32_t gather_by_mpi(void *context, const void *own, void *all, int64_t bytes) {
    return um_mpi.MPI_Allgather(own, (int)bytes, um_mpi.byte, all, (int)bytes, um_mpi.byte,
                                um_mpi.world);
}

/* For one thread, since MPI is slower once it needs its locks. */
static um_status start_mpi(um_comm_options *options) {
    UM_TRY(um_mpi_load());
    int provided;
    UM_TRY(mpi_status(um_mpi.MPI_Init_thread(NULL, NULL, 0, &provided)));
    options->all_gather = gather_by_mpi;
    UM_TRY(mpi_status(um_mpi.MPI_Comm_size(um_mpi.world, &options->ranks)));
    return mpi_status(um_mpi.MPI_Comm_rank(um_mpi.world, &options->rank));
}

um_status um_stopwatch_run(const um_stopwatch_plan *plan) {
    int64_t most = PAGE_BYTES;
    for (int32_t i = 0; i < plan->size_count; i++) {
        const int64_t size = plan->sizes[i];
        if (size <= 0 || size % (int64_t)sizeof(float) || size > INT32_MAX)
            return um_fail(UM_INVALID, "size %" PRId64 " is not a multiple of 4 from 4 to 2 GiB",
                           size);
        most = um_max(most, um_round_up(size, PAGE_BYTES));
    }
    um_comm_options options = {.size = sizeof options, .cpu_engine = UM_ENGINE_SHARED_MEMORY};
    if (plan->times_mpi)
        UM_TRY(start_mpi(&options));
    race r = {.contestants = 1 + plan->times_mpi, .round_seconds = plan->round_seconds};
    UM_TRY(um_comm_create(&options, &r.comm));
    um_comm_info info = {.size = sizeof info};
    um_status status = um_comm_describe(r.comm, &info);
    r.ranks = info.ranks;
    r.rank = info.rank;
    float *in = aligned_alloc(PAGE_BYTES, most), *out = aligned_alloc(PAGE_BYTES, most * r.ranks);
    if (status == UM_OK && (!in || !out))
        status = um_fail(UM_OUT_OF_MEMORY, "no memory to gather %" PRId64 " bytes from %d ranks",
                         most, r.ranks);
    if (status == UM_OK) {
        for (int64_t i = 0; i < most / (int64_t)sizeof *in; i++)
            in[i] = pattern(i) + (float)r.rank;
        status = run_races(&r, plan, in, out);
    }
    free(in);
    free(out);
    um_comm_free(r.comm);
    return status == UM_OK && plan->times_mpi ? mpi_status(um_mpi.MPI_Finalize()) : status;
}
