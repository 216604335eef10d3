#include "unmoat/blockwise.h"

#include "core/tensor.h"
#include "quant/blockwise_job.h"

enum { LEAST_BLOCK = 32 };

static const um_kernel_tables tables = {um_blockwise_cpu_kernels, um_blockwise_gpu_kernels};

typedef struct {
    const um_tensor *values, *map, *codes, *scales, *non_finite;
    int32_t block;
    bool decodes;
} request;

static um_status describe(um_operation *operation, um_blockwise_job *job, const request *r) {
    const char *name = r->decodes ? "out" : "source";
    UM_TRY(um_tensor_check_float(name, r->values));
    if (r->block < LEAST_BLOCK || r->block > UM_BLOCKWISE_CHUNK || r->block & (r->block - 1))
        return um_fail(UM_INVALID, "block=%d is not a power of two from %d to %d", r->block,
                       LEAST_BLOCK, UM_BLOCKWISE_CHUNK);
    const int64_t count = um_tensor_elements(r->values);
    UM_TRY(um_tensor_check_holds("map", r->map, UM_F32, 256, "one for each code"));
    UM_TRY(um_tensor_check_holds("codes", r->codes, UM_U8, count, "one for each value"));
    UM_TRY(um_tensor_check_holds("scales", r->scales, UM_F32, um_ceil_div(count, r->block),
                                 "one for each block"));
    if (um_tensor_present(r->non_finite))
        UM_TRY(um_tensor_check_holds("non_finite", r->non_finite, UM_I32, 1, "as it is a flag"));

    *job = (um_blockwise_job){.args = {count, r->values->dtype, __builtin_ctz((uint32_t)r->block)},
                              .decodes = r->decodes};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    const uint32_t encoded = r->decodes ? UM_READ : UM_WRITE;
    um_operation_add(operation, name, r->values, r->decodes ? UM_WRITE : UM_READ, &job->values);
    um_operation_add(operation, "map", r->map, UM_READ | UM_NARROW, &job->map);
    um_operation_add(operation, "codes", r->codes, encoded, &job->codes);
    um_operation_add(operation, "scales", r->scales, encoded | UM_NARROW, &job->scales);
    um_operation_add(operation, "non_finite", r->non_finite, UM_READ | UM_WRITE | UM_NARROW,
                     &job->non_finite);
    return UM_OK;
}

static um_status run(const request *r, const um_call *call) {
    um_operation operation;
    um_blockwise_job job;
    UM_TRY(describe(&operation, &job, r));
    return um_operation_run(&operation, call);
}

static um_status make_plan(const request *r, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_blockwise_job job;
    UM_TRY(describe(&operation, &job, r));
    return um_operation_plan(&operation, call, plan);
}

um_status um_quantize_blockwise(const um_tensor *source, const um_tensor *map, int32_t block,
                                const um_tensor *codes, const um_tensor *scales,
                                const um_tensor *non_finite, const um_call *call) {
    return run(&(request){source, map, codes, scales, non_finite, block, false}, call);
}

um_status um_quantize_blockwise_plan(const um_tensor *source, const um_tensor *map, int32_t block,
                                     const um_tensor *codes, const um_tensor *scales,
                                     const um_tensor *non_finite, const um_call *call,
                                     um_plan *plan) {
    return make_plan(&(request){source, map, codes, scales, non_finite, block, false}, call, plan);
}

um_status um_dequantize_blockwise(const um_tensor *codes, const um_tensor *scales,
                                  const um_tensor *map, int32_t block, const um_tensor *out,
                                  const um_call *call) {
    return run(&(request){out, map, codes, scales, NULL, block, true}, call);
}

um_status um_dequantize_blockwise_plan(const um_tensor *codes, const um_tensor *scales,
                                       const um_tensor *map, int32_t block, const um_tensor *out,
                                       const um_call *call, um_plan *plan) {
    return make_plan(&(request){out, map, codes, scales, NULL, block, true}, call, plan);
}

const char *um_blockwise_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
