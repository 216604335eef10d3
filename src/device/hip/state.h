/* What the files of the HIP back end share. */
#ifndef UM_DEVICE_HIP_STATE_H
#define UM_DEVICE_HIP_STATE_H

#include "device/device.h"
#include "device/hip/runtime.h"

/* Makes the context's device current, until um_hip_leave. */
um_status um_hip_enter(const um_context *context, int *callers_device);
um_status um_hip_leave(const um_context *context, int callers_device, um_status status);

extern const um_peer_ops um_hip_peers;
extern const um_guest_ops um_hip_guests;

#endif
