#include "core/threads.h"
int32_t um_thread_count(const um_call *call) { return 1; }
void um_parallel(const um_call *call, int32_t count, um_task task, void *argument) {
    for (int32_t i = 0; i < count; i++)
        task(argument, i);
}
