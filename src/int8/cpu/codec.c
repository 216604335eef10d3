/* Shares the rows of a codec among threads. */
#include "core/threads.h"
#include "int8/cpu/kernels.h"

enum { THREAD_VALUES = 1 << 16, THREAD_ZEROS = 1 << 12 };

typedef struct {
    const um_int8_codec_job *job;
    int64_t outliers;
} codec_work;

static void convert_rows(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_int8_codec_job *job = ((const codec_work *)argument)->job;
    const um_int8_isa *isa = job->job.variant;
    for (int64_t row = first; row < end; row++)
        isa->convert_row(job, row);
}

static void clear_columns(void *argument, int32_t worker, int64_t first, int64_t end) {
    const codec_work *work = argument;
    const int64_t *list = um_buffer_pointer(work->job->outlier_columns);
    int8_t *codes = um_buffer_pointer(work->job->codes);
    for (int64_t row = first; row < end; row++)
        for (int64_t i = 0; i < work->outliers; i++)
            codes[row * work->job->columns + list[i]] = 0;
}

/* Turns a mark for each column into the list, and returns its length. */
static int64_t list_marked(int64_t *list, int64_t columns) {
    int64_t count = 0;
    for (int64_t column = 0; column < columns; column++) {
        const bool marked = list[column];
        list[column] = -1;
        if (marked)
            list[count++] = column;
    }
    return count;
}

um_status um_int8_codec_cpu(const um_job *base) {
    const um_int8_codec_job *job = (const um_int8_codec_job *)base;
    const um_call *call = base->call;
    const bool lists = job->lists_outliers && job->columns;
    int64_t *list = um_buffer_pointer(job->outlier_columns);
    codec_work work = {job, 0};
    if (lists)
        memset(list, 0, (size_t)job->columns * sizeof *list);
    um_parallel_ranges(call, um_threads_for(call, job->rows * job->columns, THREAD_VALUES),
                       job->rows, 1, convert_rows, &work);
    if (lists)
        work.outliers = list_marked(list, job->columns);
    if (work.outliers)
        um_parallel_ranges(call, um_threads_for(call, job->rows * work.outliers, THREAD_ZEROS),
                           job->rows, 1, clear_columns, &work);
    return UM_OK;
}
