#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>

#define TEXT(value) #value
#define VERSION(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

/* No struct will grow this far, so a larger size is garbage and must not be followed. */
enum { LARGEST_STRUCT_BYTES = 4096 };

static _Thread_local char message[UM_MESSAGE_BYTES];

const char *um_version(void) {
    return VERSION(UM_VERSION_MAJOR, UM_VERSION_MINOR, UM_VERSION_PATCH);
}

const char *um_last_error(void) { return message; }

void um_set_error(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
}

um_status um_check_struct(const char *name, const void *given, size_t known) {
    if (!given)
        return um_fail(UM_INVALID, "%s is a null pointer", name);
    uint32_t size = *(const uint32_t *)given;
    if (size < known || size > LARGEST_STRUCT_BYTES)
        return um_fail(UM_INVALID, "%s.size=%u is not the size of its struct, %zu", name, size,
                       known);
    for (size_t i = known; i < size; i++)
        if (((const uint8_t *)given)[i])
            return um_fail(UM_UNSUPPORTED, "%s sets a field at byte %zu that version %s lacks",
                           name, i, um_version());
    return UM_OK;
}
