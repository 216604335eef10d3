/* Reads CPU quotas from made-up cgroup trees. */
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../check.h"
#include "core/process.h"

enum { NONE = INT32_MAX, MOST_FILES = 3 };

static const struct {
    const char *name, *membership;
    struct {
        const char *path, *text;
    } files[MOST_FILES];
    int32_t wanted;
} cases[] = {
    {"container", "0::/\n", {{"root/cpu.max", "400000 100000\n"}}, 4},
    {"unlimited", "0::/\n", {{"root/cpu.max", "max 100000\n"}}, NONE},
    {"fraction", "0::/a\n", {{"root/a/cpu.max", "150000 100000\n"}}, 2},
    {"under one", "0::/a\n", {{"root/a/cpu.max", "1000 100000\n"}}, 1},
    {"tighter ancestor",
     "0::/a/b\n",
     {{"root/a/b/cpu.max", "800000 100000\n"}, {"root/a/cpu.max", "300000 100000\n"}},
     3},
    {"sibling", "0::/a\n", {{"root/b/cpu.max", "100000 100000\n"}}, NONE},
    {"above the root", "0::/\n", {{"cpu.max", "100000 100000\n"}}, NONE},
    {"version 1, group hidden by the container",
     "5:memory:/x\n4:cpu,cpuacct:/docker/x\n",
     {{"root/cpu,cpuacct/cpu.cfs_quota_us", "600000\n"},
      {"root/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}},
     6},
    {"version 1, unlimited",
     "4:cpu:/\n",
     {{"root/cpu/cpu.cfs_quota_us", "-1\n"}, {"root/cpu/cpu.cfs_period_us", "100000\n"}},
     NONE},
    {"no period", "0::/\n", {{"root/cpu.max", "100000 0\n"}}, NONE},
    {"malformed", "nonsense\n:\n", {{"root/cpu.max", "100000 100000\n"}}, NONE},
};

static bool write_file(const char *path, const char *text) {
    char folder[128];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fputs(text, file);
    return !fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

int main(void) {
    for (int i = 0; i < UM_COUNT(cases); i++) {
        char folder[] = "cgroup-XXXXXX";
        if (!CHECK(mkdtemp(folder) && !chdir(folder)))
            break;
        CHECK(write_file("membership", cases[i].membership));
        for (int f = 0; f < MOST_FILES && cases[i].files[f].path; f++)
            CHECK(write_file(cases[i].files[f].path, cases[i].files[f].text));
        int32_t found = um_cgroup_quota("membership", "root");
        CHECK_THAT(found == cases[i].wanted, "%s: %d, not %d", cases[i].name, found,
                   cases[i].wanted);
        CHECK(um_cgroup_quota("missing", "root") == NONE);
        CHECK(!chdir("..") && !nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
    }
    return report_checks();
}
