/* A call from XLA, as the operations read it: tensors and settings, each taken in turn. */
#ifndef UM_XLA_REQUEST_H
#define UM_XLA_REQUEST_H

#include "core/status.h"
#include "unmoat/xla.h"

#define UM_XLA_MAX_TENSORS 24

typedef struct um_xla_request um_xla_request;

typedef struct {
    const char *name;
    int32_t tensor_count, setting_count; /* the settings that follow the first three */
    /* Plans if `plan` is given, and runs if not. */
    um_status (*perform)(um_xla_request *request, um_plan *plan);
} um_xla_target;

struct um_xla_request {
    const um_xla_target *target;
    um_tensor tensors[UM_XLA_MAX_TENSORS]; /* zeroed where absent */
    const int64_t *settings;
    int32_t tensors_taken, settings_taken;
    um_call call;
};

/* NULL past the last. */
const um_xla_target *um_xla_target_at(int64_t index);

/* `given` are the arguments and then the results. The request keeps `settings`. */
um_status um_xla_request_read(const int64_t *settings, int64_t setting_count,
                              const um_tensor *given, int64_t given_count, um_xla_request *request);
um_status um_xla_perform(um_xla_request *request, um_plan *plan);

#endif
