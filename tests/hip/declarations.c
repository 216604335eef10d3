/* Compares our declarations of the HIP runtime with one version of the real headers. */
#include <hip/hip_runtime_api.h>

#include "../check.h"
#include "device/hip/runtime.h"

#define CONSTANT(name, value, theirs) CHECK_THAT((int)(theirs) == (value), #theirs);
// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define FUNCTION(result, name, parameters)                                                         \
    CHECK_THAT(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define IS_UNSIGNED(type) CHECK_THAT(__builtin_types_compatible_p(type, unsigned), #type)

int main(void) {
    UM_HIP_CONSTANTS(CONSTANT)
    UM_HIP_FUNCTIONS(FUNCTION)
    UM_HIP_CAPTURE_FUNCTIONS(FUNCTION)
    UM_HIP_PEER_FUNCTIONS(FUNCTION)
    UM_HIP_GUEST_FUNCTIONS(FUNCTION)
    CHECK(sizeof(hipIpcMemHandle_t) == 64);
    IS_UNSIGNED(hipError_t);
    IS_UNSIGNED(hipDeviceAttribute_t);
    IS_UNSIGNED(hipMemcpyKind);
    IS_UNSIGNED(hipStreamCaptureMode);
#if HIP_VERSION_MAJOR >= 6
    FUNCTION(hipError_t, hipGetDevicePropertiesR0600, (hipDeviceProp_t *, int))
    CHECK(offsetof(hipDeviceProp_t, gcnArchName) == UM_HIP_6_ARCHITECTURE_AT);
    CHECK(hipDeviceMallocUncached == UM_HIP_6_UNCACHED);
    CHECK(hipIpcMemLazyEnablePeerAccess == UM_HIP_6_LAZY_PEER_ACCESS);
#else
    CHECK(hipIpcMemLazyEnablePeerAccess == UM_HIP_5_LAZY_PEER_ACCESS);
    FUNCTION(hipError_t, hipGetDeviceProperties, (hipDeviceProp_t *, int))
    CHECK(offsetof(hipDeviceProp_t, gcnArchName) == UM_HIP_5_ARCHITECTURE_AT);
#endif
    CHECK(sizeof(hipDeviceProp_t) <= UM_HIP_PROPERTIES_BYTES);
    printf("HIP %d.%d\n", HIP_VERSION_MAJOR, HIP_VERSION_MINOR);
    return report_checks();
}
