#include "device/scan.h"
void um_scan_cpu(const um_call *call, const uint8_t *bytes, int64_t count) {
    for (int64_t i = 0; i < count; i += 64)
        (void)((const volatile uint8_t *)bytes)[i];
}
