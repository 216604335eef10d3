#include "module.h"

#include "core/process.h"
#include "core/threads.h"

static int32_t quota(void) { return um_process_get().cpu_quota; }

UM_API const thread_module module_functions = {um_thread_count, um_parallel, quota};
