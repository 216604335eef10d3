/* The launch of SDDMM. */
#include "sparse/multiply/gpu/kernels/multiply_args.h"
#include "sparse/multiply/job.h"

enum { LEAST_BYTES_OF_A_LANE = 32, MOST_LANE_BITS = 5 };

static um_status run(const um_job *base) {
    const um_sparse_sample_job *job = (const um_sparse_sample_job *)base;
    const um_matrix *c = &job->c;
    um_sample_args args = {.rows = c->rows,
                           .columns = c->columns,
                           .entries = c->entries,
                           .k = job->k,
                           .alpha = um_scalar_words(job->alpha, c->dtype),
                           .beta = um_scalar_words(job->beta, c->dtype),
                           .is_coo = c->format == UM_COO,
                           .is_csc = c->format == UM_CSC,
                           .wide = c->index_dtype == UM_I64,
                           .conjugates_x = job->conjugates_x,
                           .conjugates_y = job->conjugates_y};
    while (args.lane_bits < MOST_LANE_BITS &&
           LEAST_BYTES_OF_A_LANE << args.lane_bits < job->k * um_dtype_bytes(c->dtype))
        args.lane_bits++;
    um_launch launch = {.module = UM_TYPED_NAME("dense_products", c->dtype),
                        .function = UM_TYPED_NAME("um_sddmm", c->dtype),
                        .blocks = um_ceil_div(c->entries, UM_MULTIPLY_THREADS),
                        .threads = UM_MULTIPLY_THREADS,
                        .shared_bytes = UM_SAMPLE_SHARED_BYTES,
                        .overlaps = true,
                        .args = &args,
                        .args_bytes = sizeof args};
    UM_SET_BUFFERS(launch, c->outer, c->inner, c->values, job->x, job->y);
    return um_job_launch(base, &launch);
}

const um_kernel um_sparse_sample_gpu_kernels[] = {{.name = "portable", .run = run}, {0}};
