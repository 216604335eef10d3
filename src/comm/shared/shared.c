#include "comm/shared/shared.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/process.h"

/* A slot should stay in the second-level cache, and yet give a step far more work than its wait. */
enum { SLOT_BYTES = 512 << 10, MOST_PART_BYTES = 128 << 10, LEAST_PART_BYTES = UM_PAGE_BYTES };

static um_status run(um_engine *engine, const um_collective *collective) {
    um_shared *shared = (um_shared *)engine;
    UM_TRY(um_group_status(shared->group));
    const um_status status =
        collective->signature.kind == UM_KIND_SEND_RECV  ? um_shared_send_recv(shared, collective)
        : um_direct_suits(shared, collective->signature) ? um_direct_all_gather(shared, collective)
                                                         : um_shared_collect(shared, collective);
    if (status != UM_OK)
        um_direct_abandon(shared);
    return status;
}

static void close_engine(um_engine *engine) {
    um_shared *shared = (um_shared *)engine;
    munmap(shared->segment, shared->segment_bytes);
    free(shared);
}

/* Ranks are often pinned to a CPU each, so it is all their CPUs together that count. */
static um_status count_cpus(um_shared *shared, cpu_set_t *all) {
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own))
        memset(&own, 0xff, sizeof own); /* there are more than it can hold */
    UM_TRY(um_group_all_gather(shared->group, &own, all, sizeof own));
    for (int32_t rank = 0; rank < shared->ranks; rank++)
        CPU_OR(&own, &own, &all[rank]);
    shared->is_crowded = shared->ranks > um_min(CPU_COUNT(&own), um_process_get().cpu_quota);
    return UM_OK;
}

static void lay_out(um_shared *shared, um_group *group) {
    const um_group_facts *facts = um_group_about(group);
    const int64_t share = SLOT_BYTES / facts->ranks / UM_PAGE_BYTES * UM_PAGE_BYTES;
    const int64_t part_bytes = um_max(LEAST_PART_BYTES, um_min(share, MOST_PART_BYTES));
    const int64_t area_bytes = (int64_t)sizeof(um_area) + 2 * part_bytes * facts->ranks;
    *shared = (um_shared){
        .engine = {UM_ENGINE_SHARED_MEMORY, area_bytes, .run = run, .close = close_engine},
        .group = group,
        .members = facts->members,
        .ranks = facts->ranks,
        .rank = facts->rank,
        .segment_bytes = UM_PAGE_BYTES + facts->ranks * area_bytes,
        .area_bytes = area_bytes,
        .part_bytes = part_bytes,
        .is_one_process = true,
    };
    for (int32_t rank = 0; rank < facts->ranks; rank++)
        shared->is_one_process &= facts->members[rank].process == facts->members[0].process;
}

um_status um_shared_memory_open(const um_engine_setting *setting, um_engine **engine) {
    um_group *group = setting->group;
    const um_group_facts *facts = um_group_about(group);
    if (facts->machines > 1)
        return um_fail(UM_UNSUPPORTED, "shared memory cannot join ranks on %d machines",
                       facts->machines);
    um_shared *shared = malloc(sizeof *shared + facts->ranks * sizeof *shared->sources);
    cpu_set_t *cpus = calloc(facts->ranks, sizeof *cpus);
    um_status status = um_group_agree(
        group, shared && cpus ? UM_OK : um_fail(UM_OUT_OF_MEMORY, "no memory for a communicator"));
    if (status != UM_OK || !shared || !cpus)
        goto end;
    lay_out(shared, group);
    status = um_segment_map(group, shared->segment_bytes, &shared->segment);
    if (status != UM_OK)
        goto end;
    um_desk *desk = &um_shared_area(shared, shared->rank)->desk;
    desk->addressee = UM_NOBODY;
    desk->errands = (um_errands){UM_NOBODY, UM_NOBODY};
    status = count_cpus(shared, cpus);
    if (status == UM_OK)
        status = um_direct_probe(shared);
    if (status != UM_OK)
        munmap(shared->segment, shared->segment_bytes);
end:
    free(cpus);
    if (status == UM_OK)
        *engine = (um_engine *)shared;
    else
        free(shared);
    return status;
}
