/* Rank 0 makes a memfd, and the others open it through /proc, which only its user may do. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm/shared/shared.h"

typedef struct {
    int64_t pid, descriptor;
    uint64_t device, inode;
} whereabouts;

static um_status create(int64_t bytes, int *file, whereabouts *where) {
    struct stat facts;
    *file = memfd_create("unmoat", MFD_CLOEXEC);
    if (*file < 0 || fchmod(*file, S_IRUSR | S_IWUSR) || ftruncate(*file, bytes) ||
        fstat(*file, &facts))
        return um_fail(UM_UNAVAILABLE, "cannot make %" PRId64 " bytes of shared memory: %m", bytes);
    *where = (whereabouts){getpid(), *file, facts.st_dev, facts.st_ino};
    return UM_OK;
}

static um_status reopen(whereabouts where, int *file) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/fd/%" PRId64, where.pid, where.descriptor);
    /* In another PID namespace that path may be some other file, which must not even be opened. */
    struct stat facts;
    if (stat(path, &facts) == 0 && facts.st_dev == where.device && facts.st_ino == where.inode)
        *file = open(path, O_RDWR | O_CLOEXEC);
    if (*file < 0)
        return um_fail(UM_UNAVAILABLE,
                       "cannot open rank 0's shared memory at %s; ranks need the same user and PID "
                       "namespace",
                       path);
    return UM_OK;
}

static um_status map(int file, int64_t bytes, char **segment) {
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        return um_fail(UM_OUT_OF_MEMORY, "cannot map %" PRId64 " bytes of shared memory: %m",
                       bytes);
    *segment = mapped;
    return UM_OK;
}

um_status um_segment_map(um_group *group, int64_t bytes, char **segment) {
    const um_group_facts *facts = um_group_about(group);
    int file = -1;
    whereabouts own = {0}, *all = calloc(facts->ranks, sizeof *all);
    um_status status = all ? UM_OK : um_fail(UM_OUT_OF_MEMORY, "no memory for a communicator");
    *segment = NULL;
    if (status == UM_OK && facts->rank == 0)
        status = create(bytes, &file, &own);
    status = um_group_agree(group, status);
    if (status == UM_OK)
        status = um_group_all_gather(group, &own, all, sizeof own);
    if (status != UM_OK || !all)
        goto end;
    if (facts->rank != 0)
        status = reopen(all[0], &file);
    if (status == UM_OK)
        status = map(file, bytes, segment);
    status = um_group_agree(group, status);
end:
    if (status != UM_OK && *segment)
        munmap(*segment, bytes);
    if (file >= 0)
        close(file);
    free(all);
    return status;
}
