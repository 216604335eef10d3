/* Compares our declarations of OpenCL with the real headers. */
#include <stdio.h>

#ifndef UM_OPENCL_REAL_TYPES

int main(void) {
    puts("skipped: the OpenCL headers are not installed");
    return 77;
}

#else

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include "../check.h"
#include "device/opencl/loader.h"

#define CONSTANT(name, value) CHECK_THAT((name) == (value), #name);
// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define FUNCTION(result, name, parameters)                                                         \
    CHECK_THAT(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);

// NOLINTNEXTLINE(readability-function-size)
int main(void) {
    UM_OPENCL_CONSTANTS(CONSTANT)
    UM_OPENCL_FUNCTIONS(FUNCTION)
    return report_checks();
}

#endif
