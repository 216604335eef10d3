/* A real libamdhip64 has all that we bind, sees no device where there is no AMD GPU, and leaves the
 * CPU working. Usage: PROGRAM LIBRARY MAJOR_VERSION */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../check.h"
#include "device/hip/runtime.h"
#include "unmoat/unmoat.h"

static void check_cpu(void) {
    const um_device cpu = {UM_CPU, 0};
    uint8_t codes[32];
    float scale = 3, out[64];
    memset(codes, 0xf0, sizeof codes); /* 1 and -1 */
    um_quantized q = {.size = sizeof q,
                      .format = UM_NF4,
                      .block = 64,
                      .ndim = 1,
                      .shape = {64},
                      .data = um_tensor_dense(codes, cpu, UM_U8, 1, (int64_t[]){32}),
                      .scales = um_tensor_dense(&scale, cpu, UM_F32, 1, (int64_t[]){1})};
    um_tensor result = um_tensor_dense(out, cpu, UM_F32, 1, q.shape);
    CHECK(um_dequantize(&q, &result, NULL) == UM_OK && out[0] == 3 && out[63] == -3);
}

int main(int argc, char **argv) {
    if (access("/dev/kfd", F_OK) == 0) {
        puts("skipped: this machine has an AMD GPU");
        return 77;
    }
    if (!CHECK_THAT(argc == 3 && dlopen(argv[1], RTLD_LAZY), "cannot load the runtime"))
        return report_checks();
    int32_t count = 7;
    CHECK(um_device_count(UM_HIP, &count) == UM_UNAVAILABLE && count == 0);
    CHECK_THAT(strstr(um_last_error(), "no device: there is no /dev/kfd"), "%s", um_last_error());
    CHECK(um_hip.hipThreadExchangeStreamCaptureMode && !um_hip.lacks_for_peers);
    CHECK(um_hip.major == strtol(argv[2], NULL, 10));
    CHECK(um_hip.architecture_at ==
          (um_hip.major == 5 ? UM_HIP_5_ARCHITECTURE_AT : UM_HIP_6_ARCHITECTURE_AT));
    check_cpu();
    return report_checks();
}
