/* Joining: the ranks find rank 0, learn where each of them is, and link up with neighbours. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm/group/descriptors.h"
#include "comm/group/state.h"

typedef struct {
    uint64_t machine, process;
    int64_t pid;
} whereabouts;

static uint64_t namespace_at(const char *path) {
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

uint64_t um_machine_identity(void) {
    struct {
        char boot[40], name[256];
    } host = {"", ""};
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, host.boot, sizeof host.boot) < 0)
            host.boot[0] = '\0';
        close(file);
    }
    gethostname(host.name, sizeof host.name);
    const uint64_t network = namespace_at("/proc/thread-self/ns/net");
    return um_hash((um_key){{network}}, &host, sizeof host);
}

static whereabouts own_whereabouts(void) {
    whereabouts own = {um_machine_identity(), 0, getpid()};
    own.process = um_hash((um_key){{own.machine, namespace_at("/proc/self/ns/pid")}}, &own.pid,
                          sizeof own.pid);
    return own;
}

static void number_members(um_group_facts *facts, const whereabouts *all) {
    um_member *members = (um_member *)facts->members;
    int32_t machines = 0, processes = 0;
    for (int32_t rank = 0; rank < facts->ranks; rank++) {
        int32_t same_machine = 0, same_process = 0;
        while (all[same_machine].machine != all[rank].machine)
            same_machine++;
        while (all[same_process].process != all[rank].process)
            same_process++;
        members[rank] = (um_member){
            same_machine < rank ? members[same_machine].machine : machines++,
            same_process < rank ? members[same_process].process : processes++, all[rank].pid};
    }
    facts->machines = machines;
}

static um_status get_acquainted(um_group *group, double deadline) {
    const whereabouts own = own_whereabouts();
    whereabouts *all = calloc((size_t)group->facts.ranks, sizeof *all);
    if (!all)
        return um_group_fail(group, "rank %d is out of memory on the host", group->facts.rank);
    const um_status status = um_group_all_gather_by(group, &own, all, sizeof own, deadline);
    if (status == UM_OK)
        number_members(&group->facts, all);
    free(all);
    return status == UM_OK ? um_group_link_neighbours(group) : status;
}

static um_status meet(um_group *group, const um_comm_options *options, double deadline) {
    um_venue venue = {.listener = -1};
    um_status status = um_venue_find(options, deadline, &venue);
    if (status == UM_OK)
        status = options->rank ? um_group_approach(group, &venue, deadline)
                               : um_group_admit(group, &venue, deadline);
    /* Before any rank can return, so that its next communicator cannot find this one's door. */
    um_descriptor_close(venue.listener);
    return status;
}

um_status um_group_join(const um_comm_options *options, um_group **joined) {
    const double deadline = um_seconds() + options->timeout_seconds;
    um_group *group;
    UM_TRY(um_group_start(options, &group));
    um_status status = options->ranks > 1 ? meet(group, options, deadline) : UM_OK;
    if (status == UM_OK)
        status = get_acquainted(group, deadline);
    if (status == UM_OK)
        *joined = group;
    else
        um_group_leave(group);
    return status;
}
