#include "core/process.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 512, FORKED_WITHOUT_EXEC = 0x40, FIELDS_BEFORE_FLAGS = 7, MOST_CPUS = 8192 };

typedef struct {
    char text[LINE_BYTES];
} line;

/* Empty if the file cannot be read. */
static line first_line(const char *folder, const char *name) {
    char path[PATH_MAX + LINE_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    line read = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return read;
    if (!fgets(read.text, sizeof read.text, file))
        read.text[0] = '\0';
    fclose(file);
    return read;
}

/* Version 2 has "quota period" in one file, version 1 a file for each. */
static int64_t folder_quota(const char *folder) {
    line both = first_line(folder, "cpu.max");
    char *rest;
    int64_t quota = strtoll(both.text, &rest, 10), period = strtoll(rest, NULL, 10);
    if (!both.text[0]) {
        quota = strtoll(first_line(folder, "cpu.cfs_quota_us").text, NULL, 10);
        period = strtoll(first_line(folder, "cpu.cfs_period_us").text, NULL, 10);
    }
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT32_MAX;
}

static int64_t lineage_quota(const char *root, const char *controllers, const char *group) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group);
    int64_t quota = folder_quota(folder);
    for (char *slash; (slash = strrchr(folder + strnlen(root, strlen(folder)), '/'));) {
        *slash = '\0';
        quota = um_min(quota, folder_quota(folder));
    }
    return quota;
}

int32_t um_cgroup_quota(const char *membership, const char *root) {
    int64_t quota = INT32_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT32_MAX;
    for (line entry; fgets(entry.text, sizeof entry.text, file);) {
        char *rest = entry.text; /* "id:controllers:group", with no controllers in version 2 */
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (!controllers[0] || strstr(controllers, "cpu")))
            quota = um_min(quota, lineage_quota(root, controllers, group));
    }
    fclose(file);
    return (int32_t)quota;
}

/* Where exec put a process's stack and loader. Zeros if that cannot be read. */
static line start_addresses(pid_t process) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/auxv", process);
    line read = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return read;
    if (!fread(read.text, 1, sizeof read.text, file))
        read = (line){""};
    fclose(file);
    return read;
}

/* Exec randomises those addresses and fork copies them. A chance match only costs speed. */
static bool resembles_parent(void) {
    line own = start_addresses(getpid()), parents = start_addresses(getppid());
    return own.text[0] && memcmp(own.text, parents.text, sizeof own.text) == 0;
}

/* The kernel's own mark, which also shows a fork from before this library was loaded. Some
 * sandboxes leave out all flags. */
static bool marked_as_forked(void) {
    line stat = first_line("/proc/self", "stat");
    const char *field = strrchr(stat.text, ')');
    for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    uint64_t flags = field ? strtoul(field, NULL, 10) : 0;
    return flags ? flags & FORKED_WITHOUT_EXEC : resembles_parent();
}

static int32_t cpus_allowed(void) {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
    return sched_getaffinity(getpid(), sizeof sets, sets) ? 1 : CPU_COUNT_S(sizeof sets, sets);
}

static int32_t threads_asked(void) {
    const char *text = getenv("UNMOAT_THREADS");
    char *end;
    int64_t count = text ? strtoll(text, &end, 10) : 0;
    return count > 0 && !*end ? (int32_t)um_min(count, INT32_MAX) : 0;
}

enum { UNREAD, STORING, STORED };
static atomic_int state;
static um_process stored;
static bool saw_fork;

static void forget_parent(void) {
    saw_fork = true;
    atomic_store(&state, UNREAD);
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_parent);
}

/* Takes no lock, since a fork could leave one held for ever. */
um_process um_process_get(void) {
    if (atomic_load(&state) == STORED)
        return stored;
    um_process process = {
        .cpus_present = (int32_t)um_max(sysconf(_SC_NPROCESSORS_CONF), 1),
        .cpus_allowed = cpus_allowed(),
        .cpu_quota = um_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"),
        .threads_asked = threads_asked(),
        .forked = saw_fork || marked_as_forked(),
    };
    int unread = UNREAD;
    if (atomic_compare_exchange_strong(&state, &unread, STORING)) {
        stored = process;
        atomic_store(&state, STORED);
    }
    return process;
}
