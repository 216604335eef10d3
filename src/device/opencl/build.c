/* Turns a kernel file into a program for one device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/opencl/cache.h"
#include "device/opencl/state.h"

typedef struct {
    cl_context owner;
    cl_device_id device;
    char options[sizeof(um_opencl_options) + 32];
    char *key; /* all that the binary depends on */
} recipe;

static cl_program load_cached(const recipe *build) {
    size_t bytes;
    unsigned char *binary = um_opencl_cache_load(build->key, &bytes);
    if (!binary)
        return NULL;
    int result;
    cl_program program = um_opencl.clCreateProgramWithBinary(
        build->owner, 1, &build->device, &bytes, (const unsigned char *[]){binary}, NULL, &result);
    if (program && (result || um_opencl.clBuildProgram(program, 1, &build->device, build->options,
                                                       NULL, NULL))) {
        um_opencl.clReleaseProgram(program);
        program = NULL;
    }
    free(binary);
    return program;
}

/* A program has a binary for each device of its context. Drivers differ on whether one may be left
 * out, so all are fetched. */
static void store_cached(const recipe *build, cl_program program) {
    cl_device_id devices[UM_OPENCL_MAX_DEVICES] = {0};
    size_t sizes[UM_OPENCL_MAX_DEVICES] = {0}, total = 0;
    unsigned char *binaries[UM_OPENCL_MAX_DEVICES] = {0};
    if (UM_OPENCL_GET(clGetProgramInfo, program, UM_CL_PROGRAM_DEVICES, devices))
        return;
    size_t count = 0;
    while (count < UM_OPENCL_MAX_DEVICES && devices[count])
        count++;
    if (um_opencl.clGetProgramInfo(program, UM_CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes,
                                   sizes, NULL))
        return;
    for (size_t i = 0; i < count; i++)
        total += sizes[i];
    unsigned char *all = total ? malloc(total) : NULL;
    if (!all)
        return;
    for (size_t i = 0, at = 0; i < count; at += sizes[i++])
        binaries[i] = all + at;
    if (!um_opencl.clGetProgramInfo(program, UM_CL_PROGRAM_BINARIES, count * sizeof *binaries,
                                    (void *)binaries, NULL))
        for (size_t i = 0; i < count; i++)
            if (devices[i] == build->device && sizes[i])
                um_opencl_cache_store(build->key, binaries[i], sizes[i]);
    free(all);
}

static um_status report_failure(const recipe *build, cl_program program, const char *module,
                                int result) {
    size_t bytes = 0;
    um_opencl.clGetProgramBuildInfo(program, build->device, UM_CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log)
        um_opencl.clGetProgramBuildInfo(program, build->device, UM_CL_PROGRAM_BUILD_LOG, bytes, log,
                                        NULL);
    um_set_error("the OpenCL driver cannot build %s (error %d); update it, or report this: %s",
                 module, result, log ? log : "");
    free(log);
    return UM_DEVICE_FAULT;
}

static um_status compile(const recipe *build, const um_opencl_source *source, cl_program *built) {
    int result;
    cl_program program = um_opencl.clCreateProgramWithSource(
        build->owner, 1, (const char *[]){source->text}, NULL, &result);
    UM_TRY(um_opencl_check(result, "create an OpenCL program"));
    result = um_opencl.clBuildProgram(program, 1, &build->device, build->options, NULL, NULL);
    if (result) {
        um_status status = report_failure(build, program, source->module, result);
        um_opencl.clReleaseProgram(program);
        return status;
    }
    store_cached(build, program);
    *built = program;
    return UM_OK;
}

um_status um_opencl_build(const um_opencl_state *state, cl_context owner,
                          const um_opencl_source *source, int32_t dtype, cl_program *program) {
    const um_opencl_traits *traits = &state->traits;
    recipe build = {.owner = owner, .device = state->device};
    if (dtype)
        snprintf(build.options, sizeof build.options, "%s -DUM_PROGRAM_DTYPE=%d",
                 state->options.text, dtype);
    else
        snprintf(build.options, sizeof build.options, "%s", state->options.text);
    if (asprintf(&build.key, "%s\n%s\n%s\n%s\n%s\n%s\n%s", traits->platform_name,
                 traits->platform_version, traits->name, traits->version, traits->driver,
                 build.options, source->text) < 0)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while building a program");
    *program = load_cached(&build);
    um_status status = *program ? UM_OK : compile(&build, source, program);
    free(build.key);
    return status;
}
