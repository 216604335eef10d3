#include "device/device.h"

static um_status count(int32_t *devices) {
    return um_fail(UM_UNAVAILABLE, "this build has no hip back end");
}

const um_backend_ops um_hip_backend = {.count = count};
