#include <float.h>
#include <inttypes.h>

#include "core/tensor.h"
#include "random/job.h"

#define LAST_POSITION ((uint64_t)1 << 63)

static const um_kernel_tables tables = {um_random_cpu_kernels, um_random_gpu_kernels};

static bool fits_words(const uint64_t *pairs, int count, int words) {
    for (int i = words; i < 2 * count; i++)
        if ((uint32_t)(pairs[i / 2] >> 32 * (i % 2)))
            return false;
    return true;
}

um_status um_generator_add(um_operation *operation, const um_generator *generator,
                           um_stream *stream, um_stream_buffers *state) {
    UM_TRY(um_check_struct("generator", generator, sizeof *generator));
    const int32_t algorithm = generator->algorithm, convention = generator->convention;
    if (generator->flags)
        return um_fail(UM_INVALID, "generator.flags=%#x has unknown bits", generator->flags);
    if (algorithm < UM_PHILOX_4X32 || algorithm > UM_PHILOX_2X64)
        return um_fail(UM_INVALID, "algorithm=%d is not a um_random_algorithm", algorithm);
    if (convention != UM_RANDOM_ALL_WORDS && convention != UM_RANDOM_JAX)
        return um_fail(UM_INVALID, "convention=%d is not a um_random_convention", convention);
    if (convention == UM_RANDOM_JAX && algorithm > UM_PHILOX_2X32)
        return um_fail(UM_INVALID, "JAX's convention has only Philox 4x32 and 2x32");
    const int words = um_key_words(algorithm);
    if (!fits_words(generator->key, 2, words))
        return um_fail(UM_INVALID, "the key has more than this algorithm's %d bits", 32 * words);
    if (!fits_words(generator->counter, 4, 2 * words))
        return um_fail(UM_INVALID, "the counter has more than this algorithm's %d bits",
                       64 * words);
    if (generator->position > LAST_POSITION)
        return um_fail(UM_INVALID, "position=%" PRIu64 " is past 2^63", generator->position);
    if (um_tensor_present(&generator->device_key))
        UM_TRY(um_tensor_check_holds("device_key", &generator->device_key, UM_U32, words,
                                     "as this algorithm's key does"));
    if (um_tensor_present(&generator->device_position))
        UM_TRY(um_tensor_check_holds("device_position", &generator->device_position, UM_U32, 2,
                                     "a low and a high word"));

    *stream = (um_stream){.position = generator->position,
                          .algorithm = algorithm,
                          .folds = convention == UM_RANDOM_JAX};
    memcpy(stream->key, generator->key, sizeof stream->key);
    memcpy(stream->counter, generator->counter, sizeof stream->counter);
    um_operation_add(operation, "device_key", &generator->device_key, UM_READ | UM_NARROW,
                     &state->key);
    um_operation_add(operation, "device_position", &generator->device_position, UM_READ | UM_NARROW,
                     &state->position);
    return UM_OK;
}

static bool is_signed(int32_t dtype) {
    return dtype == UM_I8 || dtype == UM_I16 || dtype == UM_I32 || dtype == UM_I64;
}

static um_status check_integer_dtype(int32_t dtype) {
    if (is_signed(dtype) || dtype == UM_U8 || dtype == UM_U16 || dtype == UM_U32 || dtype == UM_U64)
        return UM_OK;
    return um_fail(UM_INVALID, "out is %s; bits and integers need an integer dtype",
                   um_dtype_name(dtype));
}

static um_status describe_floats(const um_distribution *distribution, um_random_args *args) {
    const int32_t dtype = args->dtype;
    if (dtype != UM_F32 && dtype != UM_F16 && dtype != UM_BF16 && dtype != UM_F64)
        return um_fail(UM_INVALID, "out is %s; uniforms and normals are f32, f16, bf16 or f64",
                       um_dtype_name(dtype));
    const bool scaled = distribution->flags & UM_RANDOM_SCALED;
    const double offset = scaled ? distribution->offset : 0,
                 scale = scaled ? distribution->scale : 1;
    const double largest = dtype == UM_F64 ? DBL_MAX : FLT_MAX;
    if (!(fabs(offset) <= largest && fabs(scale) <= largest))
        return um_fail(UM_INVALID, "offset=%g and scale=%g must both be finite in %s", offset,
                       scale, dtype == UM_F64 ? "f64" : "f32");
    if (dtype == UM_F64) {
        memcpy(&args->offset, &offset, sizeof offset);
        memcpy(&args->scale, &scale, sizeof scale);
    } else {
        args->offset = um_f32_bits((float)offset);
        args->scale = um_f32_bits((float)scale);
    }
    return UM_OK;
}

static um_status describe_integers(const um_distribution *distribution, um_random_args *args) {
    const int64_t lowest = distribution->lowest, highest = distribution->highest;
    UM_TRY(check_integer_dtype(args->dtype));
    if (args->dtype == UM_U64 ? (uint64_t)lowest > (uint64_t)highest : lowest > highest)
        return um_fail(UM_INVALID, "lowest=%" PRId64 " is above highest=%" PRId64, lowest, highest);
    if (args->element_bytes < 8) {
        const int64_t limit = (int64_t)1 << (8 * args->element_bytes - is_signed(args->dtype));
        if (highest >= limit || lowest < (is_signed(args->dtype) ? -limit : 0))
            return um_fail(UM_INVALID, "integers from %" PRId64 " to %" PRId64 " do not fit %s",
                           lowest, highest, um_dtype_name(args->dtype));
    }
    args->wide = true;
    args->lowest = (uint64_t)lowest;
    args->span = (uint64_t)highest - (uint64_t)lowest + 1;
    args->threshold = args->span ? -args->span % args->span : 0;
    return UM_OK;
}

static um_status describe_bernoulli(const um_distribution *distribution, um_random_args *args) {
    if (args->dtype != UM_U8)
        return um_fail(UM_INVALID, "out is %s; Bernoulli draws are u8", um_dtype_name(args->dtype));
    if (!(distribution->probability >= 0 && distribution->probability <= 1))
        return um_fail(UM_INVALID, "probability=%g is not from 0 to 1", distribution->probability);
    args->threshold = (uint64_t)round(distribution->probability * 0x1p32);
    return UM_OK;
}

static um_status describe_distribution(const um_distribution *distribution, um_random_args *args) {
    UM_TRY(um_check_struct("distribution", distribution, sizeof *distribution));
    const bool floats =
        distribution->kind == UM_RANDOM_UNIFORM || distribution->kind == UM_RANDOM_NORMAL;
    if (distribution->flags & ~(uint32_t)(floats ? UM_RANDOM_SCALED : 0))
        return um_fail(UM_INVALID, "distribution.flags=%#x has bits that this kind does not know",
                       distribution->flags);
    args->kind = (int32_t)distribution->kind;
    if (floats)
        return describe_floats(distribution, args);
    if (distribution->kind == UM_RANDOM_INTEGERS)
        return describe_integers(distribution, args);
    if (distribution->kind == UM_RANDOM_BERNOULLI)
        return describe_bernoulli(distribution, args);
    if (distribution->kind == UM_RANDOM_BITS)
        return check_integer_dtype(args->dtype);
    return um_fail(UM_INVALID, "kind=%" PRId64 " is not a um_random_kind", distribution->kind);
}

static um_status describe(um_operation *operation, um_random_job *job,
                          const um_generator *generator, const um_distribution *distribution,
                          const um_tensor *out) {
    UM_TRY(um_tensor_check("out", out));
    *job = (um_random_job){.args = {.count = um_tensor_elements(out),
                                    .dtype = out->dtype,
                                    .element_bytes = (int32_t)um_dtype_bytes(out->dtype),
                                    .wide = um_dtype_bytes(out->dtype) == 8}};
    *operation = (um_operation){.tables = &tables, .job = &job->job};
    um_operation_add(operation, "out", out, UM_WRITE, &job->out);
    UM_TRY(um_generator_add(operation, generator, &job->args.stream, &job->state));
    return describe_distribution(distribution, &job->args);
}

um_status um_random(const um_generator *generator, const um_distribution *distribution,
                    const um_tensor *out, const um_call *call) {
    um_operation operation;
    um_random_job job;
    UM_TRY(describe(&operation, &job, generator, distribution, out));
    UM_TRY(um_operation_check_doubles(&operation));
    return um_operation_run(&operation, call);
}

um_status um_random_plan(const um_generator *generator, const um_distribution *distribution,
                         const um_tensor *out, const um_call *call, um_plan *plan) {
    um_operation operation;
    um_random_job job;
    UM_TRY(describe(&operation, &job, generator, distribution, out));
    UM_TRY(um_operation_check_doubles(&operation));
    return um_operation_plan(&operation, call, plan);
}

um_status um_random_advance(um_generator *generator, const um_distribution *distribution,
                            const um_tensor *out) {
    um_operation operation;
    um_random_job job;
    UM_TRY(describe(&operation, &job, generator, distribution, out));
    const um_random_args *args = &job.args;
    if (args->count)
        generator->position = (um_first_draw(&args->stream, args->wide) + (uint64_t)args->count)
                              << (args->wide && !args->stream.folds);
    return UM_OK;
}

const char *um_random_kernel_name(um_device device, int32_t index) {
    return um_kernel_name(&tables, device, index);
}
