/* For loops that wait: a pause in a spin, and the monotonic clock. */
#ifndef UM_CORE_WAITING_H
#define UM_CORE_WAITING_H

#include <time.h>

#include "core/base.h"

UM_INLINE void um_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

UM_INLINE int64_t um_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

UM_INLINE double um_seconds(void) { return 1e-9 * (double)um_nanoseconds(); }

#endif
