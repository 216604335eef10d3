#include <inttypes.h>

#include "core/tensor.h"
#include "dense/job.h"
#include "unmoat/dense.h"

static const um_kernel_tables tables = {um_covariance_cpu_kernels, um_covariance_gpu_kernels};

static um_status check_variables(const char *name, const um_tensor *tensor, const um_tensor *x) {
    UM_TRY(um_tensor_check(name, tensor));
    if (tensor->ndim != 2)
        return um_fail(UM_INVALID, "%s has shape %s; it must be [variables, observations]", name,
                       um_shape_describe(tensor->ndim, tensor->shape).text);
    if (tensor->dtype != x->dtype)
        return um_fail(UM_INVALID, "%s is %s but x is %s; they must be the same", name,
                       um_dtype_name(tensor->dtype), um_dtype_name(x->dtype));
    if (tensor->shape[1] != x->shape[1])
        return um_fail(UM_INVALID, "%s has %" PRId64 " observations but x has %" PRId64, name,
                       tensor->shape[1], x->shape[1]);
    return UM_OK;
}

static um_status check_sample(const um_sample *sample) {
    UM_TRY(um_check_struct("sample", sample, sizeof *sample));
    const um_tensor *x = &sample->x;
    if (sample->flags & ~(uint32_t)UM_CORRELATE)
        return um_fail(UM_INVALID, "sample.flags=%#x has unknown bits", sample->flags);
    if (!isfinite(sample->ddof))
        return um_fail(UM_INVALID, "ddof=%g is not finite", sample->ddof);
    UM_TRY(check_variables("x", x, x));
    if (x->dtype != UM_F32 && x->dtype != UM_F64 && x->dtype != UM_C64 && x->dtype != UM_C128)
        return um_fail(UM_INVALID, "x is %s; it must be f32, f64, c64 or c128",
                       um_dtype_name(x->dtype));
    if (um_tensor_present(&sample->y))
        UM_TRY(check_variables("y", &sample->y, x));
    const int32_t real = x->dtype == UM_F32 || x->dtype == UM_C64 ? UM_F32 : UM_F64;
    const char *why = "one for each observation";
    if (um_tensor_present(&sample->fweights))
        UM_TRY(um_tensor_check_holds("fweights", &sample->fweights, real, x->shape[1], why));
    if (um_tensor_present(&sample->aweights))
        UM_TRY(um_tensor_check_holds("aweights", &sample->aweights, real, x->shape[1], why));
    return UM_OK;
}

static um_status describe(um_operation *operation, um_covariance_job *job, const um_sample *sample,
                          const um_tensor *out, const um_tensor *bad_weights) {
    UM_TRY(check_sample(sample));
    const um_tensor *x = &sample->x;
    const int64_t variables =
        x->shape[0] + (um_tensor_present(&sample->y) ? sample->y.shape[0] : 0);
    UM_TRY(um_tensor_check("out", out));
    if (out->dtype != x->dtype || out->ndim != 2 || out->shape[0] != variables ||
        out->shape[1] != variables)
        return um_fail(UM_INVALID, "out is %s %s; it must be %s [%" PRId64 ", %" PRId64 "]",
                       um_dtype_name(out->dtype), um_shape_describe(out->ndim, out->shape).text,
                       um_dtype_name(x->dtype), variables, variables);
    if (um_tensor_present(bad_weights))
        UM_TRY(um_tensor_check_holds("bad_weights", bad_weights, UM_I32, 1, "as it is a flag"));

    const int is_complex = x->dtype == UM_C64 || x->dtype == UM_C128;
    *job = (um_covariance_job){.args = {.rows = variables << is_complex,
                                        .x_rows = x->shape[0] << is_complex,
                                        .observations = x->shape[1],
                                        .is_complex = is_complex,
                                        .correlates = (int32_t)(sample->flags & UM_CORRELATE)},
                               .is_double = x->dtype == UM_F64 || x->dtype == UM_C128,
                               .ddof = sample->ddof};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    const uint32_t reads = UM_READ | UM_NARROW;
    um_operation_add(operation, "x", x, reads, &job->x);
    um_operation_add(operation, "y", &sample->y, reads, &job->y);
    um_operation_add(operation, "fweights", &sample->fweights, reads, &job->fweights);
    um_operation_add(operation, "aweights", &sample->aweights, reads, &job->aweights);
    um_operation_add(operation, "out", out, UM_WRITE | UM_NARROW, &job->out);
    um_operation_add(operation, "bad_weights", bad_weights, reads | UM_WRITE, &job->bad_weights);
    return um_operation_check_doubles(operation);
}

um_status um_covariance(const um_sample *sample, const um_tensor *out, const um_tensor *bad_weights,
                        const um_call *call) {
    um_operation operation;
    um_covariance_job job;
    UM_TRY(describe(&operation, &job, sample, out, bad_weights));
    return um_operation_run(&operation, call);
}

um_status um_covariance_plan(const um_sample *sample, const um_tensor *out,
                             const um_tensor *bad_weights, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_covariance_job job;
    UM_TRY(describe(&operation, &job, sample, out, bad_weights));
    return um_operation_plan(&operation, call, plan);
}

const char *um_covariance_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
