/* A temporary working folder, for tests of the cache. */
#ifndef UM_TESTS_OPENCL_SCRATCH_H
#define UM_TESTS_OPENCL_SCRATCH_H

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char scratch_folder[] = "scratch-XXXXXX";

static inline void scratch_enter(void) {
    if (!mkdtemp(scratch_folder) || chdir(scratch_folder) != 0)
        abort();
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk) {
    return remove(path);
}

static inline void scratch_leave(void) {
    if (chdir("..") == 0)
        nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The path that matches, or "" unless exactly one does. Valid until the next call. */
static inline const char *only_match(const char *pattern) {
    static char path[PATH_MAX];
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    snprintf(path, sizeof path, "%s", found.gl_pathc == 1 ? found.gl_pathv[0] : "");
    globfree(&found);
    return path;
}

#endif
