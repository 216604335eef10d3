#include "quant/gpu/launch.h"

#include "quant/gpu/kernels/stochastic_args.h"
#include "quant/reference.h"

/* Enough to even out the units, and few enough that each block reuses its table of cells. */
enum { QUANTIZE_BLOCKS_PER_UNIT = 24, NEST_BLOCKS_PER_UNIT = 2 };

static um_launch codec_launch(const char *module, const char *function, const um_codec_args *args) {
    return (um_launch){.module = module,
                       .function = function,
                       .threads = UM_CODEC_THREADS,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = sizeof *args};
}

/* At least one, since even an empty tensor has an offset. */
static int32_t nest_blocks(const um_packed *packed, int64_t most) {
    return (int32_t)um_min(um_max(um_ceil_div(packed->blocks, UM_NEST_CHUNK), 1), most);
}

static int32_t partial_sums(const um_packed *packed) {
    return nest_blocks(packed, UM_NEST_MAX_SUMS);
}

/* The workspace of a nesting job: the f32 scales, then their partial sums. */
static int64_t partial_sums_at(const um_job *job) {
    return um_round_up(um_quantize_scales_bytes(job), sizeof(uint64_t));
}

static int64_t quantize_workspace(const um_job *job) {
    const um_packed *packed = &((const um_quantize_job *)job)->packed;
    if (!packed->nested)
        return 0;
    return partial_sums_at(job) + partial_sums(packed) * (int64_t)sizeof(um_exact_sum);
}

static int64_t encoding_blocks(const um_quantize_job *job) {
    return um_min(um_ceil_div(job->packed.count, UM_QUANTIZE_CHUNK),
                  (int64_t)job->job.context->info.units * QUANTIZE_BLOCKS_PER_UNIT);
}

static um_status encode_values(const um_quantize_job *job, const um_codec_args *args) {
    const um_packed *packed = &job->packed;
    um_launch launch = codec_launch("quantize", "um_quantize_q4", args);
    launch.blocks = encoding_blocks(job);
    launch.shared_bytes = sizeof(um_quantize_shared);
    UM_SET_BUFFERS(launch, job->source, packed->data,
                   packed->nested ? job->job.workspace : packed->scales, job->non_finite);
    return um_job_launch(&job->job, &launch);
}

static um_status nest_scales(const um_quantize_job *job, const um_codec_args *args) {
    const um_packed *packed = &job->packed;
    um_buffer scales = job->job.workspace, sums = um_buffer_at(scales, partial_sums_at(&job->job));
    um_launch launch = codec_launch("nest", "um_sum_scales", args);
    launch.blocks = args->partial_sums;
    /* Started early, its few blocks would crowd onto the first units to come free. */
    launch.overlaps = false;
    launch.shared_bytes = sizeof(um_sum_shared);
    UM_SET_BUFFERS(launch, scales, sums);
    UM_TRY(um_job_launch(&job->job, &launch));

    launch.function = "um_nest_scales";
    launch.overlaps = true;
    launch.shared_bytes = sizeof(um_nest_shared);
    launch.blocks =
        nest_blocks(packed, (int64_t)job->job.context->info.units * NEST_BLOCKS_PER_UNIT);
    UM_SET_BUFFERS(launch, scales, sums, packed->nested_offset, packed->nested_map, packed->scales,
                   packed->nested_scales);
    return um_job_launch(&job->job, &launch);
}

static um_status quantize(const um_job *base) {
    const um_quantize_job *job = (const um_quantize_job *)base;
    um_codec_args args = {.packed = um_packed_describe(&job->packed),
                          .dtype = job->dtype,
                          .partial_sums = job->offset_is_given ? 0 : partial_sums(&job->packed)};
    UM_TRY(encode_values(job, &args));
    return job->packed.nested ? nest_scales(job, &args) : UM_OK;
}

static um_status quantize_microscaled(const um_job *base) {
    const um_quantize_job *job = (const um_quantize_job *)base;
    const um_packed *packed = &job->packed;
    const um_stochastic_args args = {{.packed = um_packed_describe(packed),
                                      .dtype = job->dtype,
                                      .scales_round_down = job->scales_round_down},
                                     job->stream};
    um_launch launch = codec_launch("quantize_mx", "um_quantize_mx", &args.codec);
    launch.blocks = encoding_blocks(job);
    launch.shared_bytes = UM_CODEC_THREADS * sizeof(float);
    UM_SET_BUFFERS(launch, job->source, packed->data, packed->scales, packed->tensor_scale,
                   job->non_finite);
    if (job->is_stochastic) {
        launch.function = "um_quantize_mx_stochastic";
        launch.args_bytes = sizeof args;
        launch.buffers[launch.buffer_count++] = job->state.key;
        launch.buffers[launch.buffer_count++] = job->state.position;
    }
    return um_job_launch(base, &launch);
}

um_status um_launch_dequantize(const um_job *job, const um_packed *packed, int32_t dtype,
                               um_buffer out) {
    um_codec_args args = {.packed = um_packed_describe(packed), .dtype = dtype};
    const bool microscaled = um_format_is_microscaled(packed->format);
    um_launch launch =
        codec_launch("dequantize", microscaled ? "um_dequantize_mx" : "um_dequantize_q4", &args);
    launch.blocks = um_ceil_div(packed->count * um_dtype_bytes(dtype), UM_DEQUANTIZE_CHUNK_BYTES);
    launch.shared_bytes = microscaled ? sizeof(um_dequantize_mx_shared) : 16 * sizeof(float);
    UM_SET_BUFFERS(launch, UM_PACKED_BUFFER_LIST(packed), out);
    return um_job_launch(job, &launch);
}

static um_status dequantize(const um_job *base) {
    const um_dequantize_job *job = (const um_dequantize_job *)base;
    return um_launch_dequantize(base, &job->packed, job->dtype, job->out);
}

static bool encodes_microscaled(const um_job *job) {
    return um_format_is_microscaled(((const um_quantize_job *)job)->packed.format);
}

static bool decodes_microscaled(const um_job *job) {
    return um_format_is_microscaled(((const um_dequantize_job *)job)->packed.format);
}

static bool encodes_absmax(const um_job *job) { return !encodes_microscaled(job); }
static bool decodes_absmax(const um_job *job) { return !decodes_microscaled(job); }

const um_kernel um_quantize_gpu_kernels[] = {
    {.name = "q4_portable",
     .fits = encodes_absmax,
     .workspace = quantize_workspace,
     .run = quantize},
    {.name = "mx_portable", .fits = encodes_microscaled, .run = quantize_microscaled},
    {0},
};

const um_kernel um_dequantize_gpu_kernels[] = {
    {.name = "q4_portable", .fits = decodes_absmax, .run = dequantize},
    {.name = "mx_portable", .fits = decodes_microscaled, .run = dequantize},
    {0},
};
