/* Copies into a caller's output. */
#ifndef UM_COMM_SHARED_COPIES_H
#define UM_COMM_SHARED_COPIES_H

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "comm/shared/shared.h"

/* Past the cache, which spares reading the output before it is written. */
static inline void um_copy_streaming(char *to, const char *from, int64_t bytes) {
    int64_t at = 0;
#if defined(__x86_64__)
    at = um_min(bytes, (int64_t)(-(uintptr_t)to % UM_LINE_BYTES));
    memcpy(to, from, at);
    for (; at + UM_LINE_BYTES <= bytes; at += UM_LINE_BYTES)
        for (int i = 0; i < UM_LINE_BYTES; i += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at + i), _mm_loadu_si128((const void *)(from + at + i)));
    _mm_sfence();
#endif
    memcpy(to + at, from + at, bytes - at);
}

UM_INLINE void um_copy_out(char *to, const char *from, int64_t bytes, bool streams) {
    if (to == from)
        return;
    if (streams)
        um_copy_streaming(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
