#include "device/device.h"

static um_status count(int32_t *devices) {
    return um_fail(UM_UNAVAILABLE, "this build has no opencl back end");
}

const um_backend_ops um_opencl_backend = {.count = count};
