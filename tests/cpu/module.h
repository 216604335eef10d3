/* The library's hidden thread functions, in a module that a test loads when it chooses. */
#ifndef UM_TESTS_CPU_MODULE_H
#define UM_TESTS_CPU_MODULE_H

#include "core/base.h"

typedef struct {
    int32_t (*thread_count)(const um_call *call);
    void (*parallel)(const um_call *call, int32_t count, um_task task, void *argument);
    int32_t (*quota)(void);
} thread_module;

#endif
