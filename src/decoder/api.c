#include <inttypes.h>
#include <math.h>

#include "core/tensor.h"
#include "decoder/job.h"
#include "unmoat/decoder.h"

static const um_kernel_tables tables = {um_decoder_cpu_kernels, um_decoder_gpu_kernels};

static um_status check_rows(const char *name, const um_tensor *tensor) {
    UM_TRY(um_tensor_check_float(name, tensor));
    return tensor->ndim ? UM_OK : um_fail(UM_INVALID, "%s has no dimensions", name);
}

static um_status check_heads(const char *name, const um_tensor *tensor, const char *layout) {
    UM_TRY(um_tensor_check_float(name, tensor));
    if (tensor->ndim != 4 || tensor->shape[3] % 2)
        return um_fail(UM_INVALID, "%s has shape %s; it must be %s, with an even width", name,
                       um_shape_describe(tensor->ndim, tensor->shape).text, layout);
    return UM_OK;
}

/* `like` has the shape of the rows that kernels count. */
static void begin(um_operation *operation, um_decoder_job *job, um_decoder_step step,
                  const um_tensor *like) {
    *job = (um_decoder_job){.step = step,
                            .args = {.rows = um_shape_elements(like->ndim - 1, like->shape),
                                     .width = like->shape[like->ndim - 1],
                                     .dtype = like->dtype}};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
}

static um_status describe_norm(um_operation *operation, um_decoder_job *job, const um_tensor *x,
                               const um_tensor *residual, const um_tensor *weight, float epsilon,
                               const um_tensor *out) {
    UM_TRY(check_rows("x", x));
    if (!(epsilon >= 0 && isfinite(epsilon)))
        return um_fail(UM_INVALID, "epsilon=%g must be finite, and not negative", epsilon);
    if (um_tensor_present(residual))
        UM_TRY(um_tensor_check_like("residual", residual, "x", x, x->ndim, x->shape));
    UM_TRY(um_tensor_check_like("weight", weight, "x", x, 1, &x->shape[x->ndim - 1]));
    UM_TRY(um_tensor_check_like("out", out, "x", x, x->ndim, x->shape));
    begin(operation, job, UM_STEP_NORM, out);
    job->args.epsilon = epsilon;
    um_operation_add(operation, "x", x, UM_READ, &job->in);
    um_operation_add(operation, "residual", residual, UM_READ | UM_WRITE, &job->residual);
    um_operation_add(operation, "weight", weight, UM_READ, &job->weight);
    um_operation_add(operation, "out", out, UM_WRITE, &job->out);
    return UM_OK;
}

static um_status describe_gate(um_operation *operation, um_decoder_job *job, const um_tensor *h,
                               const um_tensor *out) {
    UM_TRY(check_rows("h", h));
    if (h->shape[h->ndim - 1] % 2)
        return um_fail(UM_INVALID, "h has shape %s; it must end in as many ups as gates",
                       um_shape_describe(h->ndim, h->shape).text);
    um_tensor half = *h;
    half.shape[h->ndim - 1] /= 2;
    UM_TRY(um_tensor_check_like("out", out, "h", h, half.ndim, half.shape));
    begin(operation, job, UM_STEP_GATE, out);
    job->args.gating = (um_gating){.alpha = 1, .limit = INFINITY};
    um_operation_add(operation, "h", h, UM_READ, &job->in);
    um_operation_add(operation, "out", out, UM_WRITE, &job->out);
    return UM_OK;
}

static um_status check_angles(const char *name, const um_tensor *angles, const um_tensor *keys) {
    UM_TRY(um_tensor_check(name, angles));
    const int64_t length = keys->shape[2], pairs = keys->shape[3] / 2;
    if (angles->dtype != UM_F32 || angles->ndim != 2 || angles->shape[0] != length ||
        angles->shape[1] != pairs)
        return um_fail(UM_INVALID,
                       "%s is %s %s; for these keys it must be f32 [%" PRId64 ", %" PRId64 "]",
                       name, um_dtype_name(angles->dtype),
                       um_shape_describe(angles->ndim, angles->shape).text, length, pairs);
    return UM_OK;
}

static um_status check_cache(const um_rotary_cache *cache, const um_tensor *heads) {
    UM_TRY(um_check_struct("cache", cache, sizeof *cache));
    if (cache->flags)
        return um_fail(UM_INVALID, "cache.flags=%#x has unknown bits", cache->flags);
    const um_tensor *keys = &cache->keys;
    UM_TRY(check_heads("keys", keys, "[batch, key heads, length, width]"));
    const int64_t shape[] = {heads->shape[0], keys->shape[1], keys->shape[2], heads->shape[3]};
    UM_TRY(um_tensor_check_like("keys", keys, "heads", heads, 4, shape));
    UM_TRY(um_tensor_check_like("values", &cache->values, "heads", heads, 4, shape));
    if (keys->shape[1] > heads->shape[2] / 2)
        return um_fail(UM_INVALID,
                       "a token has %" PRId64 " heads, too few for %" PRId64 " keys and values",
                       heads->shape[2], keys->shape[1]);
    UM_TRY(check_angles("cos", &cache->cos, keys));
    return check_angles("sin", &cache->sin, keys);
}

static um_status describe_rotation(um_operation *operation, um_decoder_job *job,
                                   const um_tensor *heads, const um_tensor *positions,
                                   const um_rotary_cache *cache, const um_tensor *queries) {
    UM_TRY(check_heads("heads", heads, "[batch, tokens, heads, width]"));
    UM_TRY(check_cache(cache, heads));
    begin(operation, job, UM_STEP_ROTATE, heads);
    um_decoder_args *args = &job->args;
    args->tokens = heads->shape[1];
    args->key_heads = cache->keys.shape[1];
    args->query_heads = heads->shape[2] - 2 * args->key_heads;
    args->length = cache->keys.shape[2];
    const int64_t shape[] = {heads->shape[0], args->query_heads, args->tokens, args->width};
    UM_TRY(um_tensor_check_like("queries", queries, "heads", heads, 4, shape));
    UM_TRY(um_tensor_check_holds("positions", positions, UM_I64, args->tokens, "one to a token"));
    um_operation_add(operation, "heads", heads, UM_READ, &job->in);
    um_operation_add(operation, "positions", positions, UM_READ | UM_NARROW, &job->positions);
    um_operation_add(operation, "cos", &cache->cos, UM_READ, &job->cos);
    um_operation_add(operation, "sin", &cache->sin, UM_READ, &job->sin);
    um_operation_add(operation, "keys", &cache->keys, UM_READ | UM_WRITE, &job->keys);
    um_operation_add(operation, "values", &cache->values, UM_READ | UM_WRITE, &job->values);
    um_operation_add(operation, "queries", queries, UM_WRITE, &job->out);
    return UM_OK;
}

um_status um_rms_norm(const um_tensor *x, const um_tensor *residual, const um_tensor *weight,
                      float epsilon, const um_tensor *out, const um_call *call) {
    um_operation operation;
    um_decoder_job job;
    UM_TRY(describe_norm(&operation, &job, x, residual, weight, epsilon, out));
    return um_operation_run(&operation, call);
}

um_status um_rms_norm_plan(const um_tensor *x, const um_tensor *residual, const um_tensor *weight,
                           float epsilon, const um_tensor *out, const um_call *call,
                           um_plan *plan) {
    um_operation operation;
    um_decoder_job job;
    UM_TRY(describe_norm(&operation, &job, x, residual, weight, epsilon, out));
    return um_operation_plan(&operation, call, plan);
}

um_status um_gated_silu(const um_tensor *h, const um_tensor *out, const um_call *call) {
    um_operation operation;
    um_decoder_job job;
    UM_TRY(describe_gate(&operation, &job, h, out));
    return um_operation_run(&operation, call);
}

um_status um_gated_silu_plan(const um_tensor *h, const um_tensor *out, const um_call *call,
                             um_plan *plan) {
    um_operation operation;
    um_decoder_job job;
    UM_TRY(describe_gate(&operation, &job, h, out));
    return um_operation_plan(&operation, call, plan);
}

um_status um_rotate_heads(const um_tensor *heads, const um_tensor *positions,
                          const um_rotary_cache *cache, const um_tensor *queries,
                          const um_call *call) {
    um_operation operation;
    um_decoder_job job;
    UM_TRY(describe_rotation(&operation, &job, heads, positions, cache, queries));
    return um_operation_run(&operation, call);
}

um_status um_rotate_heads_plan(const um_tensor *heads, const um_tensor *positions,
                               const um_rotary_cache *cache, const um_tensor *queries,
                               const um_call *call, um_plan *plan) {
    um_operation operation;
    um_decoder_job job;
    UM_TRY(describe_rotation(&operation, &job, heads, positions, cache, queries));
    return um_operation_plan(&operation, call, plan);
}

const char *um_decoder_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
