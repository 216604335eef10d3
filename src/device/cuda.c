#include "device/device.h"
static um_status count(int32_t *n) { return um_fail(UM_UNAVAILABLE, "no CUDA driver"); }
const um_backend_ops um_cuda_backend = {.count = count};
