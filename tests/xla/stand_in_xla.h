/* As much of XLA as a handler sees: an execution's device, stream and allocator, and its errors. */
#ifndef UM_TESTS_STAND_IN_XLA_H
#define UM_TESTS_STAND_IN_XLA_H

#include "unmoat/unmoat.h"
#include "xla/ffi.h"

typedef struct {
    um_device device;
    void *stream;
    bool refuses_memory;
    int allocations, held;
    int32_t code; /* of the last error, or 0 */
    char message[640];
} xla_execution;

/* The version and traits that a handler gives to a runtime of this minor version. */
um_ffi_metadata xla_greet(um_xla_handler handler, int32_t minor);

/* `tensors` are `arguments` and then the results. Returns the error's code, or 0. */
int32_t xla_call(xla_execution *execution, um_xla_handler handler, const int64_t *settings,
                 int setting_count, const um_tensor *tensors, int arguments, int results);

/* Quantises, multiplies and draws through the handlers, and compares each result with the C API's.
 * With UM_XLA_GIVEN_WORKSPACE in `flags`, it supplies the workspace. Returns what is wrong, or
 * NULL. */
const char *xla_run_layer(xla_execution *execution, uint32_t flags, uint64_t seed);

#endif
