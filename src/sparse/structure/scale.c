#include <string.h>

#include "core/tensor.h"
#include "sparse/structure/entries.h"
#include "sparse/structure/job.h"

typedef struct {
    um_structure_job base;
    um_scalar alpha;
    bool conjugates, in_place;
    int64_t count;
    int32_t x_dtype, out_dtype;
    um_buffer x, out;
} scale_job;

static bool is_integer(int32_t dtype) { return dtype == UM_I32 || dtype == UM_I64; }
static bool is_double(int32_t dtype) { return dtype == UM_F64 || dtype == UM_C128; }

static int32_t kind_of(int32_t dtype) {
    return is_integer(dtype)            ? UM_KIND_INTEGER
           : um_dtype_is_complex(dtype) ? UM_KIND_COMPLEX
                                        : UM_KIND_REAL;
}

static int32_t common_dtype(int32_t a, int32_t b) {
    if (um_dtype_is_complex(a) || um_dtype_is_complex(b))
        return is_double(a) || is_double(b) ? UM_C128 : UM_C64;
    return is_double(a) || is_double(b) ? UM_F64 : UM_F32;
}

um_status um_scale_values(const um_job *job, um_scalar alpha, bool conjugates, int64_t count,
                          um_buffer from, int32_t from_dtype, um_buffer to, int32_t to_dtype) {
    if (is_integer(to_dtype))
        return um_copy_indices(job, from, from_dtype, to, to_dtype, count);
    const um_entries source = {.count = count, .values = um_field_of(from, from_dtype)};
    const um_entries target = {.values = um_field_of(to, to_dtype)};
    um_step step = um_step_new(UM_STEP_SCALE, &source, &target);
    step.dtype = common_dtype(from_dtype, to_dtype);
    step.args.flags = conjugates ? UM_STEP_CONJUGATES : 0;
    step.args.from_kind = kind_of(from_dtype);
    step.args.to_kind = kind_of(to_dtype);
    step.args.number = um_scalar_words(alpha, step.dtype);
    return um_step_run(job, &step);
}

static um_status scale(um_structure_job *base) {
    const scale_job *job = (const scale_job *)base;
    return um_scale_values(&base->job, job->alpha, job->conjugates, job->count,
                           job->in_place ? job->out : job->x, job->x_dtype, job->out,
                           job->out_dtype);
}

static um_status check_operand(const char *name, const um_tensor *tensor) {
    UM_TRY(um_tensor_check(name, tensor));
    const int32_t dtype = tensor->dtype;
    if (dtype == UM_F32 || is_double(dtype) || kind_of(dtype) != UM_KIND_REAL)
        return UM_OK;
    return um_fail(UM_INVALID, "%s is %s; it must be f32, f64, c64, c128, i32 or i64", name,
                   um_dtype_name(dtype));
}

static bool same_sizes(const int64_t *a, const int64_t *b, int32_t ndim) {
    return memcmp(a, b, (size_t)ndim * sizeof *a) == 0;
}

static um_status call_scale(um_scalar alpha, const um_tensor *x, uint32_t flags,
                            const um_tensor *out, const um_call *call, bool planning,
                            um_plan *plan) {
    static const um_structure_task task = {.run = scale};
    UM_TRY(um_sparse_check_flags(flags, UM_CONJUGATE_X));
    UM_TRY(check_operand("x", x));
    UM_TRY(check_operand("out", out));
    if (x->ndim != out->ndim || !same_sizes(x->shape, out->shape, x->ndim))
        return um_fail(UM_INVALID, "out has shape %s; it must be %s, as x",
                       um_shape_describe(out->ndim, out->shape).text,
                       um_shape_describe(x->ndim, x->shape).text);
    UM_TRY(um_sparse_check_scalar("alpha", alpha, common_dtype(x->dtype, out->dtype)));
    if (is_integer(out->dtype) && (!is_integer(x->dtype) || alpha.real != 1))
        return um_fail(UM_INVALID, "out is %s, so x must be i32 or i64 and alpha 1, not %s and %g",
                       um_dtype_name(out->dtype), um_dtype_name(x->dtype), alpha.real);
    scale_job job = {.alpha = alpha,
                     .conjugates = flags,
                     .in_place = x->base && x->base == out->base && x->dtype == out->dtype &&
                                 x->offset_bytes == out->offset_bytes &&
                                 memcmp(&x->device, &out->device, sizeof x->device) == 0 &&
                                 same_sizes(x->strides, out->strides, x->ndim),
                     .count = um_tensor_elements(x),
                     .x_dtype = x->dtype,
                     .out_dtype = out->dtype};
    um_operation operation = um_structure_begin(&job.base, &task);
    if (!job.in_place)
        um_operation_add(&operation, "x", x, UM_READ | UM_NARROW, &job.x);
    um_operation_add(&operation, "out", out, UM_WRITE | UM_NARROW | (job.in_place ? UM_READ : 0),
                     &job.out);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_scale(um_scalar alpha, const um_tensor *x, uint32_t flags, const um_tensor *out,
                          const um_call *call) {
    return call_scale(alpha, x, flags, out, call, false, NULL);
}

um_status um_sparse_scale_plan(um_scalar alpha, const um_tensor *x, uint32_t flags,
                               const um_tensor *out, const um_call *call, um_plan *plan) {
    return call_scale(alpha, x, flags, out, call, true, plan);
}
