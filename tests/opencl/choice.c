/* How the kernels are built for devices that we do not have, from what those say of themselves. */
#include <stdlib.h>
#include <string.h>

#include "../check.h"
#include "device/opencl/traits.h"
#include "kernel/targets.h"

#define INTEL "cl_intel_subgroups_short cl_intel_subgroups cl_intel_required_subgroup_size"
#define XMX INTEL " cl_intel_subgroup_matrix_multiply_accumulate"

static um_opencl_traits traits;
static um_context context;
static um_opencl_options options;

static void describe_gpu(const char *extensions, size_t smallest_sub_group) {
    traits = (um_opencl_traits){.name = "Card",
                                .version = "OpenCL 3.0 NEO",
                                .type = UM_CL_DEVICE_TYPE_GPU,
                                .float_config = UM_CL_FP_DENORM,
                                .local_bytes = 65536,
                                .most_threads = 256,
                                .sub_group_sizes = {32, 16, smallest_sub_group},
                                .has_compiler = 1};
    snprintf(traits.extensions, sizeof traits.extensions, "%s", extensions);
}

static um_status choose(void) {
    context = (um_context){.device = {UM_OPENCL, 1}};
    return um_opencl_choose_code(&traits, &context, &options);
}

static bool has_option(const char *option) { return strstr(options.text, option); }

static bool gives(int32_t target, uint32_t features, int32_t width) {
    return choose() == UM_OK && context.target == target && context.features == features &&
           context.info.wave_width == width;
}

static bool refused(const char *why) {
    return choose() == UM_UNSUPPORTED && strstr(um_last_error(), "opencl:1 (Card)") &&
           strstr(um_last_error(), why);
}

static void test_matrix_units(void) {
    describe_gpu(XMX, 8);
    CHECK(gives(UM_TARGET_XMX8, UM_MATRIX, 8) && has_option("-DUM_TARGET=10"));
    CHECK(context.info.evidence == UM_EVIDENCE_SIMULATOR);
    describe_gpu(XMX, 16);
    CHECK(gives(UM_TARGET_XMX16, UM_MATRIX, 16) && strcmp(context.info.code, "xmx16") == 0);
    traits.local_bytes = 32768;
    CHECK(gives(UM_TARGET_OPENCL, 0, 16));

    describe_gpu("", 0);
    setenv("UNMOAT_OPENCL_MATRIX", "1", 1);
    CHECK(gives(UM_TARGET_OPENCL, UM_MATRIX, 1));
    traits.local_bytes = 49152;
    CHECK(gives(UM_TARGET_OPENCL, 0, 1));
    unsetenv("UNMOAT_OPENCL_MATRIX");
}

static void test_shuffles(void) {
    describe_gpu(INTEL, 8);
    CHECK(gives(UM_TARGET_OPENCL, 0, 16) && has_option("INTEL_SHUFFLES") &&
          has_option("SUB_GROUP=16"));
    describe_gpu("cl_khr_subgroup_shuffle", 0);
    CHECK(gives(UM_TARGET_OPENCL, 0, 0) && has_option("KHRONOS_SHUFFLES") && has_option("CL3.0"));
    describe_gpu("cl_intel_subgroups_short cl_khr_subgroup_shuffle_relative", 0);
    CHECK(gives(UM_TARGET_OPENCL, 0, 1) && !has_option("SHUFFLES") && has_option("CL1.2"));

    describe_gpu(XMX, 8);
    setenv("UNMOAT_OPENCL_DISABLE", "division,cl_intel_subgroups", 1);
    traits.float_config |= UM_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    CHECK(gives(UM_TARGET_OPENCL, 0, 1) && !has_option("SHUFFLES") && !has_option("DIVISION"));
    unsetenv("UNMOAT_OPENCL_DISABLE");
}

static void test_arithmetic(void) {
    describe_gpu("", 0);
    CHECK(choose() == UM_OK && !has_option("DIVISION") && !context.info.warning[0]);
    traits.float_config = UM_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    CHECK(choose() == UM_OK && has_option("EXACT_DIVISION") && has_option("correctly-rounded"));
    CHECK(strstr(context.info.warning, "subnormal"));
}

static void test_evidence(void) {
    describe_gpu("", 0);
    traits.nvidia_major = 9;
    CHECK(choose() == UM_OK && context.info.evidence == UM_EVIDENCE_HARDWARE);
    CHECK(strcmp(context.info.architecture, "sm_90") == 0);
    traits.nvidia_major = 8;
    CHECK(choose() == UM_OK && context.info.evidence == UM_EVIDENCE_SIMULATOR);
}

static void test_refusals(void) {
    describe_gpu("", 0);
    traits.most_threads = 128;
    CHECK(refused("work-groups of at most 128"));
    traits.local_bytes = 16384;
    CHECK(refused("16384 bytes of local memory"));
    traits.has_compiler = 0;
    CHECK(refused("no OpenCL C compiler"));
    snprintf(traits.version, sizeof traits.version, "OpenCL 1.1 Mesa");
    CHECK(refused("need 1.2"));
}

int main(void) {
    unsetenv("UNMOAT_OPENCL_DISABLE");
    unsetenv("UNMOAT_OPENCL_MATRIX");
    test_matrix_units();
    test_shuffles();
    test_arithmetic();
    test_evidence();
    test_refusals();
    return report_checks();
}
