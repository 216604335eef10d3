#include "device/opencl/traits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/targets.h"

enum {
    LEAST_LOCAL_BYTES = 32 * 1024,
    LEAST_THREADS = 256,
    OLDEST_VERSION = 12,
    PREFERRED_SUB_GROUP = 16
};

static bool lists(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; at && (at = strstr(at, word)); at += length)
        if ((at == words || strchr(" ,", at[-1])) && strchr(" ,", at[length]))
            return true;
    return false;
}

#define FIELD(what, member)                                                                        \
    {UM_CL_##what, offsetof(um_opencl_traits, member),                                             \
     sizeof(__typeof__(((um_opencl_traits *)0)->member))}

um_status um_opencl_read_traits(cl_device_id device, um_opencl_traits *traits) {
    static const struct {
        unsigned what;
        size_t offset, bytes;
    } fields[] = {
        FIELD(DEVICE_PLATFORM, platform),
        FIELD(DEVICE_NAME, name),
        FIELD(DEVICE_VERSION, version),
        FIELD(DRIVER_VERSION, driver),
        FIELD(DEVICE_EXTENSIONS, extensions),
        FIELD(DEVICE_TYPE, type),
        FIELD(DEVICE_SINGLE_FP_CONFIG, float_config),
        FIELD(DEVICE_GLOBAL_MEM_SIZE, memory_bytes),
        FIELD(DEVICE_GLOBAL_MEM_CACHE_SIZE, cache_bytes),
        FIELD(DEVICE_LOCAL_MEM_SIZE, local_bytes),
        FIELD(DEVICE_MAX_MEM_ALLOC_SIZE, most_buffer_bytes),
        FIELD(DEVICE_MAX_WORK_GROUP_SIZE, most_threads),
        FIELD(DEVICE_MAX_COMPUTE_UNITS, units),
        FIELD(DEVICE_COMPILER_AVAILABLE, has_compiler),
    };
    memset(traits, 0, sizeof *traits);
    for (int i = 0; i < UM_COUNT(fields); i++)
        UM_TRY(um_opencl_check(um_opencl.clGetDeviceInfo(device, fields[i].what, fields[i].bytes,
                                                         (char *)traits + fields[i].offset, NULL),
                               "query the OpenCL device"));

    /* The rest may be missing. */
    UM_OPENCL_GET(clGetPlatformInfo, traits->platform, UM_CL_PLATFORM_NAME, traits->platform_name);
    UM_OPENCL_GET(clGetPlatformInfo, traits->platform, UM_CL_PLATFORM_VERSION,
                  traits->platform_version);
    if (lists(traits->extensions, "cl_intel_required_subgroup_size"))
        UM_OPENCL_GET(clGetDeviceInfo, device, UM_CL_DEVICE_SUB_GROUP_SIZES_INTEL,
                      traits->sub_group_sizes);
    if (lists(traits->extensions, "cl_nv_device_attribute_query")) {
        UM_OPENCL_GET(clGetDeviceInfo, device, UM_CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV,
                      traits->nvidia_major);
        UM_OPENCL_GET(clGetDeviceInfo, device, UM_CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV,
                      traits->nvidia_minor);
    }
    return UM_OK;
}

/* 30 for "OpenCL 3.0 ...". */
static int version_of(const um_opencl_traits *traits) {
    char *end;
    long major = strtol(traits->version + strcspn(traits->version, " "), &end, 10);
    return (int)(major * 10 + (*end == '.' ? strtol(end + 1, NULL, 10) : 0));
}

static um_status check_limits(const um_opencl_traits *traits, um_device device) {
    const um_device_text label = um_device_label(device);
    if (version_of(traits) < OLDEST_VERSION)
        return um_fail(UM_UNSUPPORTED,
                       "%s (%s) has %s, and the kernels need 1.2; update its driver", label.text,
                       traits->name, traits->version);
    if (!traits->has_compiler)
        return um_fail(UM_UNSUPPORTED, "%s (%s) has no OpenCL C compiler to build the kernels",
                       label.text, traits->name);
    if (traits->local_bytes < LEAST_LOCAL_BYTES)
        return um_fail(UM_UNSUPPORTED,
                       "%s (%s) has %" PRIu64 " bytes of local memory, and the kernels need %d",
                       label.text, traits->name, traits->local_bytes, LEAST_LOCAL_BYTES);
    if (traits->most_threads < LEAST_THREADS)
        return um_fail(UM_UNSUPPORTED,
                       "%s (%s) has work-groups of at most %zu, and the kernels need %d",
                       label.text, traits->name, traits->most_threads, LEAST_THREADS);
    return UM_OK;
}

/* For tests of the fallbacks, and to step round a driver's bug. */
static bool disabled(const char *feature) {
    return lists(getenv("UNMOAT_OPENCL_DISABLE"), feature);
}

static bool offers(const um_opencl_traits *traits, const char *extension) {
    return lists(traits->extensions, extension) && !disabled(extension);
}

/* The smallest of at least `least` threads that a kernel may require, or 0. */
static int smallest_sub_group(const um_opencl_traits *traits, size_t least) {
    size_t best = 0;
    for (int i = 0; i < UM_COUNT(traits->sub_group_sizes); i++) {
        size_t size = traits->sub_group_sizes[i];
        if (size >= least && (!best || size < best))
            best = size;
    }
    return offers(traits, "cl_intel_required_subgroup_size") ? (int)best : 0;
}

static bool holds_matrix_kernel(const um_opencl_traits *traits, int32_t target) {
    return traits->local_bytes >= (uint64_t)UM_TARGET_SHARED_BYTES(target);
}

static int32_t choose_target(const um_opencl_traits *traits) {
    int width = smallest_sub_group(traits, 1);
    int32_t target = width == 8 ? UM_TARGET_XMX8 : UM_TARGET_XMX16;
    bool has_units = offers(traits, "cl_intel_subgroup_matrix_multiply_accumulate") &&
                     offers(traits, "cl_intel_subgroups");
    return has_units && width == UM_TARGET_WAVE(target) && holds_matrix_kernel(traits, target)
               ? target
               : UM_TARGET_OPENCL;
}

static void add_option(um_opencl_options *options, const char *option) {
    size_t used = strlen(options->text);
    snprintf(options->text + used, sizeof options->text - used, " %s", option);
}

static void define_option(um_opencl_options *options, const char *name, int value) {
    char option[64];
    snprintf(option, sizeof option, "-D%s=%d", name, value);
    add_option(options, option);
}

/* Returns how many lanes exchange values, or 0 if the compiler chooses for each kernel. */
static int choose_shuffles(const um_opencl_traits *traits, int32_t target,
                           um_opencl_options *options) {
    bool intel = offers(traits, "cl_intel_subgroups");
    bool khronos = offers(traits, "cl_khr_subgroup_shuffle") && version_of(traits) >= 20;
    add_option(options, intel || !khronos          ? "-cl-std=CL1.2"
                        : version_of(traits) >= 30 ? "-cl-std=CL3.0"
                                                   : "-cl-std=CL2.0");
    if (target != UM_TARGET_OPENCL)
        return UM_TARGET_WAVE(target);
    if (!intel && !khronos)
        return 1;
    add_option(options, intel ? "-DUM_OPENCL_INTEL_SHUFFLES" : "-DUM_OPENCL_KHRONOS_SHUFFLES");
    int width = smallest_sub_group(traits, PREFERRED_SUB_GROUP);
    if (width)
        define_option(options, "UM_OPENCL_SUB_GROUP", width);
    return width;
}

static bool has_been_run(const um_opencl_traits *traits) {
    if (traits->nvidia_major)
        return traits->nvidia_major == 9 && traits->nvidia_minor == 0;
#ifdef __x86_64__
    return traits->type & UM_CL_DEVICE_TYPE_CPU &&
           (strcmp(traits->platform_name, "Portable Computing Language") == 0 ||
            strcmp(traits->platform_name, "Intel(R) OpenCL") == 0);
#else
    return false;
#endif
}

static void describe(const um_opencl_traits *traits, int32_t target, um_device_info *info) {
    info->evidence = has_been_run(traits) ? UM_EVIDENCE_HARDWARE : UM_EVIDENCE_SIMULATOR;
    info->units = (int32_t)traits->units;
    info->memory_bytes = (int64_t)traits->memory_bytes;
    info->cache_bytes = (int64_t)traits->cache_bytes;
    snprintf(info->name, sizeof info->name, "%.*s", (int)sizeof info->name - 1, traits->name);
    snprintf(info->driver, sizeof info->driver, "%.*s", (int)sizeof info->driver - 1,
             traits->driver);
    snprintf(info->code, sizeof info->code, "%s",
             target == UM_TARGET_XMX8    ? "xmx8"
             : target == UM_TARGET_XMX16 ? "xmx16"
                                         : "opencl");
    if (traits->nvidia_major)
        snprintf(info->architecture, sizeof info->architecture, "sm_%u%u", traits->nvidia_major,
                 traits->nvidia_minor);
    else
        snprintf(info->architecture, sizeof info->architecture, "%s",
                 traits->type & UM_CL_DEVICE_TYPE_CPU   ? "cpu"
                 : traits->type & UM_CL_DEVICE_TYPE_GPU ? "gpu"
                                                        : "accelerator");
    if (!(traits->float_config & UM_CL_FP_DENORM))
        snprintf(info->warning, sizeof info->warning,
                 "this device flushes subnormal floats, so results below 2^-126 may differ from "
                 "other devices'");
}

um_status um_opencl_choose_code(const um_opencl_traits *traits, um_context *context,
                                um_opencl_options *options) {
    UM_TRY(check_limits(traits, context->device));
    int32_t target = context->target = choose_target(traits);
    const char *forced = getenv("UNMOAT_OPENCL_MATRIX");
    if (target != UM_TARGET_OPENCL ||
        (forced && strcmp(forced, "1") == 0 && holds_matrix_kernel(traits, target)))
        context->features |= UM_MATRIX;
    context->lacks_doubles = !offers(traits, "cl_khr_fp64");
    describe(traits, target, &context->info);

    /* Without -w some compilers print their count of warnings. */
    *options = (um_opencl_options){"-w"};
    define_option(options, "UM_TARGET", target);
    context->info.wave_width = choose_shuffles(traits, target, options);
    if (traits->float_config & UM_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT && !disabled("division"))
        add_option(options, "-cl-fp32-correctly-rounded-divide-sqrt -DUM_OPENCL_EXACT_DIVISION");
    return UM_OK;
}
