#ifndef UM_DEVICE_SCAN_H
#define UM_DEVICE_SCAN_H

#include "core/base.h"

/* Reads the bytes as fast as this processor can, on the call's threads. */
void um_scan_cpu(const um_call *call, const uint8_t *bytes, int64_t count);

#endif
