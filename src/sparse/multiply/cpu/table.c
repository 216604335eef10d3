/* Which CPU kernel serves which call. */
#include "sparse/multiply/cpu/kernels.h"

int64_t um_sparse_multiply_cpu_analysis_bytes(const um_job *job) { return 0; }

static int64_t reference_workspace(const um_job *base) {
    const um_sparse_multiply_job *job = (const um_sparse_multiply_job *)base;
    return job->a.rows * job->n * um_dtype_bytes(job->a.dtype);
}

static um_status multiply_reference(const um_job *base) {
    static um_sparse_reference *const typed[] = {UM_EACH_TYPED(um_sparse_multiply_reference)};
    const um_sparse_multiply_job *job = (const um_sparse_multiply_job *)base;
    return job->analyzes ? UM_OK : typed[um_typed_index(job->a.dtype)](base);
}

static um_status sample_reference(const um_job *base) {
    static um_sparse_reference *const typed[] = {UM_EACH_TYPED(um_sparse_sample_reference)};
    return typed[um_typed_index(((const um_sparse_sample_job *)base)->c.dtype)](base);
}

const um_kernel um_sparse_multiply_cpu_kernels[] = {
    {.name = "reference", .workspace = reference_workspace, .run = multiply_reference},
    {0},
};

const um_kernel um_sparse_sample_cpu_kernels[] = {
    {.name = "reference", .run = sample_reference},
    {0},
};
