/* Pads a product's operands if need be, multiplies them, and ends it if the kernel did not. */
#include "int8/gpu/launch.h"

#include "int8/gpu/kernels/int8_args.h"

struct um_int8_multiplier {
    um_status (*run)(const um_int8_linear_job *job);
    bool leaves_sums;
};

static int64_t padded_k(const um_int8_linear_job *job) { return um_round_up(job->k, 16); }

typedef struct {
    const char *module, *function;
    int32_t dtype, threads, shared_bytes;
    int64_t rows, tokens; /* of a block */
} kernel_shape;

static um_status launch_product(const um_int8_linear_job *job, kernel_shape shape) {
    const um_int8_ending *ending = &job->ending;
    const int64_t row_blocks = um_ceil_div(job->n, shape.rows);
    const um_int8_product_args args = {job->m,
                                       job->n,
                                       job->k,
                                       padded_k(job),
                                       job->most_outliers,
                                       ending->dtype,
                                       ending->bias_dtype,
                                       job->x_dtype,
                                       (int32_t)row_blocks};
    um_launch launch = {.module = shape.module,
                        .function = shape.function,
                        .dtype = shape.dtype,
                        .blocks = row_blocks * um_ceil_div(job->m, shape.tokens),
                        .threads = shape.threads,
                        .shared_bytes = shape.shared_bytes,
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, job->a, job->b, ending->row_scales, ending->column_scales, ending->bias,
                   job->x, job->outlier_columns, ending->out);
    return um_job_launch(&job->job, &launch);
}

static um_status by_dots(const um_int8_linear_job *job) {
    return launch_product(job,
                          (kernel_shape){"int8_portable", "um_int8_multiply", 0, UM_INT8_THREADS,
                                         UM_INT8_THREADS * UM_INT8_ROWS_TOKENS * 4,
                                         UM_INT8_ROWS_ROWS, UM_INT8_ROWS_TOKENS});
}

/* OpenCL builds each file of matrix kernels for f16 and for bf16. Either copy will do. */
static kernel_shape matrix_shape(const um_int8_linear_job *job, const char *function) {
    return (kernel_shape){.module = "int8_matrix",
                          .function = function,
                          .dtype = UM_F16,
                          .threads = UM_INT8_WAVES * UM_TARGET_WAVE(job->job.context->target)};
}

static um_status by_few(const um_int8_linear_job *job) {
    kernel_shape shape = matrix_shape(job, "um_int8_matrix_few");
    shape.shared_bytes = UM_INT8_WAVES * UM_INT8_FEW_TOKENS * 16 * 4;
    shape.rows = 16;
    shape.tokens = UM_INT8_FEW_TOKENS;
    return launch_product(job, shape);
}

static um_status by_many(const um_int8_linear_job *job) {
    kernel_shape shape = matrix_shape(job, "um_int8_matrix_many");
    shape.rows = (int64_t)4 * UM_INT8_WAVE_ROWS(job->job.context->target);
    shape.tokens = (int64_t)2 * UM_INT8_WAVE_TOKENS(job->job.context->target);
    return launch_product(job, shape);
}

static um_status by_blas(const um_int8_linear_job *job) {
    const um_context *context = job->job.context;
    const um_product product = {.m = job->m,
                                .n = job->n,
                                .k = padded_k(job),
                                .dtype = UM_I8,
                                .b_is_transposed = true,
                                .a = job->a,
                                .b = job->b,
                                .out = job->ending.out};
    return context->ops->multiply(context, &product, job->job.call->stream);
}

const um_int8_multiplier um_int8_by_few = {by_few, false}, um_int8_by_blas = {by_blas, true},
                         um_int8_by_many = {by_many, true}, um_int8_by_dots = {by_dots, false};

/* With the sums in the place of `a`. */
static um_status end_sums(const um_int8_linear_job *job) {
    return launch_product(job,
                          (kernel_shape){"int8_portable", "um_int8_end_sums", 0, UM_INT8_THREADS, 0,
                                         UM_INT8_THREADS, UM_INT8_ENDING_TOKENS});
}

um_status um_int8_gpu_rescale(const um_int8_codec_job *job) {
    return end_sums(&(um_int8_linear_job){
        .job = job->job, .m = job->rows, .n = job->columns, .a = job->sums, .ending = job->ending});
}

/* The workspace has the padded operands, and then the sums. */
static int64_t padded_bytes(const um_int8_linear_job *job) {
    return job->k % 16 ? (job->m + job->n) * padded_k(job) : 0;
}

static bool ends_apart(const um_int8_linear_job *job) {
    return ((const um_int8_multiplier *)job->job.variant)->leaves_sums &&
           job->ending.dtype != UM_I32;
}

int64_t um_int8_gpu_product_workspace(const um_job *base) {
    const um_int8_linear_job *job = (const um_int8_linear_job *)base;
    return padded_bytes(job) + (ends_apart(job) ? job->m * job->n * (int64_t)sizeof(int32_t) : 0);
}

static um_status pad(const um_int8_linear_job *job, int64_t rows, um_buffer *operand,
                     um_buffer room) {
    const um_int8_codec_args args = {.rows = rows, .columns = job->k};
    um_launch launch = {.module = "int8_portable",
                        .function = "um_int8_pad",
                        .blocks = um_ceil_div(rows * padded_k(job) / 16, UM_INT8_THREADS),
                        .threads = UM_INT8_THREADS,
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, *operand, room);
    *operand = room;
    return um_job_launch(&job->job, &launch);
}

um_status um_int8_gpu_product_run(const um_job *base) {
    const um_int8_multiplier *multiplier = base->variant;
    um_int8_linear_job job = *(const um_int8_linear_job *)base;
    if (padded_bytes(&job)) {
        UM_TRY(pad(&job, job.m, &job.a, base->workspace));
        UM_TRY(pad(&job, job.n, &job.b, um_buffer_at(base->workspace, job.m * padded_k(&job))));
    }
    if (!ends_apart(&job))
        return multiplier->run(&job);
    um_int8_linear_job sums = job;
    sums.ending.out = job.a = um_buffer_at(base->workspace, padded_bytes(&job));
    UM_TRY(multiplier->run(&sums));
    return end_sums(&job);
}
