/* Launches the kernels of int8_codec.c. */
#include "int8/gpu/launch.h"

#include "int8/gpu/kernels/int8_args.h"

/* Each block that lists outliers counts the marks of all columns. */
enum { MOST_LISTED_COLUMNS = 1 << 23 };
/* So few that every block may look through them all. */
enum { MOST_UNMARKED_ROWS = 8, MOST_UNMARKED_VALUES = 1 << 15 };

static int64_t mark_bytes(const um_int8_codec_job *job) {
    const bool is_few =
        job->rows <= MOST_UNMARKED_ROWS && job->rows * job->columns <= MOST_UNMARKED_VALUES;
    return job->lists_outliers && !is_few ? um_ceil_div(job->columns, 8) : 0;
}

bool um_int8_gpu_codec_fits(const um_job *base) {
    const um_int8_codec_job *job = (const um_int8_codec_job *)base;
    return !job->lists_outliers || job->columns <= MOST_LISTED_COLUMNS;
}

int64_t um_int8_gpu_codec_workspace(const um_job *base) {
    return mark_bytes((const um_int8_codec_job *)base);
}

static um_launch launch_of(const char *function, int64_t blocks, const um_int8_codec_args *args) {
    return (um_launch){.module = "int8_codec",
                       .function = function,
                       .blocks = blocks,
                       .threads = UM_INT8_THREADS,
                       .shared_bytes = UM_INT8_THREADS * 16,
                       .overlaps = true,
                       .args = args,
                       .args_bytes = sizeof *args};
}

static um_status quantize(const um_int8_codec_job *job, const um_int8_codec_args *args) {
    const int64_t bytes = mark_bytes(job);
    const um_buffer marks = bytes ? job->job.workspace : (um_buffer){0};
    um_launch find =
        launch_of("um_int8_find_outliers", um_ceil_div(bytes, UM_INT8_FINDER_BYTES), args);
    const int64_t listers =
        job->lists_outliers ? um_ceil_div(job->columns, (int64_t)UM_INT8_THREADS * 8) : 0;
    um_launch encode = launch_of("um_int8_quantize_rows", job->rows + listers, args);
    UM_SET_BUFFERS(find, job->values, marks);
    UM_SET_BUFFERS(encode, job->values, marks, job->codes, job->scales, job->outlier_columns);
    UM_TRY(um_job_launch(&job->job, &find));
    return um_job_launch(&job->job, &encode);
}

um_status um_int8_gpu_codec_run(const um_job *base) {
    const um_int8_codec_job *job = (const um_int8_codec_job *)base;
    const um_int8_codec_args args = {job->rows, job->columns, job->dtype, job->threshold};
    if (job->step == UM_INT8_QUANTIZE)
        return quantize(job, &args);
    if (job->step == UM_INT8_RESCALE)
        return um_int8_gpu_rescale(job);
    um_launch launch =
        launch_of("um_int8_dequantize_codes",
                  job->rows * um_ceil_div(job->columns, (int64_t)UM_INT8_THREADS * 8), &args);
    UM_SET_BUFFERS(launch, job->codes, job->scales, job->values);
    return um_job_launch(base, &launch);
}
