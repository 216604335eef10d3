#ifndef UM_CORE_STATUS_H
#define UM_CORE_STATUS_H

#include "core/base.h"

#define UM_MESSAGE_BYTES 512

__attribute__((format(printf, 1, 2), cold)) void um_set_error(const char *format, ...);

/* Sets this thread's message and yields `status`. A macro, so that analysers see the value. */
#define um_fail(status, ...) (um_set_error(__VA_ARGS__), (status))

/* Returns a failure to the caller. Only for functions that hold nothing to release. */
#define UM_TRY(call)                                                                               \
    do {                                                                                           \
        um_status tried = (call);                                                                  \
        if (tried != UM_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* Checks a caller's struct that begins with its size: it has all `known` bytes, and any fields
 * from a later version are zero. */
um_status um_check_struct(const char *name, const void *given, size_t known);

#endif
