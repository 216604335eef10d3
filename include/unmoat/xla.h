/* Handlers for XLA's foreign function interface, which unmoat.jax registers. Nothing of XLA's is
 * linked. A handler runs on XLA's stream, and may be called from many threads at once.
 *
 * A call has one attribute, "settings", an array of i64. Its first three are the target's index, a
 * mask of the operation's tensors that are present, and a mask of those that are results. The
 * tensors are the call's arguments and results, each in order. src/xla/operations.c lists every
 * operation's tensors and further settings. Those of a target never change, so exported programs
 * keep working: a change is a new target. */
#ifndef UNMOAT_XLA_H
#define UNMOAT_XLA_H

#include "core.h"

UM_BEGIN_DECLS

/* An XLA_FFI_Handler: it takes an XLA_FFI_CallFrame, and returns an XLA_FFI_Error or NULL. */
typedef void *(*um_xla_handler)(void *frame);

/* The call has one more result, of bytes, as its workspace. The handler then allocates nothing, and
 * tells XLA that it may be captured in a graph. That size is for one device and one version of the
 * library, so such a call is not for export. */
enum { UM_XLA_GIVEN_WORKSPACE = 1 };

/* "unmoat_linear_v1" and so on, or NULL past the last. */
UM_API const char *um_xla_target_name(int32_t index);

/* The handler of every target, for UM_CPU, UM_CUDA or UM_HIP (XLA's ROCM); otherwise NULL. */
UM_API um_xla_handler um_xla_handler_for(int32_t backend, uint32_t flags);

/* Checks a call, and gives its workspace. `tensors` are the arguments and then the results, without
 * the workspace; their bases are not looked at. */
UM_API um_status um_xla_plan(const int64_t *settings, int64_t setting_count,
                             const um_tensor *tensors, int64_t tensor_count, um_plan *plan);

UM_END_DECLS

#endif
