/* Cases that each need a process of their own, since a vendor's runtime is opened only once. */
#ifndef UM_TESTS_IN_CHILD_H
#define UM_TESTS_IN_CHILD_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unmoat/unmoat.h"

#define REQUIRE(condition) require(condition, #condition)

static inline void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "not true: %s (last error: %s)\n", what, um_last_error());
    _exit(1);
}

static inline bool refused(um_status got, um_status wanted, const char *cause) {
    return got == wanted && strstr(um_last_error(), cause);
}

static inline bool passes_in_child(void (*test)(void)) {
    pid_t child = fork();
    if (child == 0) {
        test();
        _exit(0);
    }
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

#endif
