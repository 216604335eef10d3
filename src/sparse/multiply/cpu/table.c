/* Which CPU kernel serves which call. */
#include "sparse/multiply/cpu/kernels.h"

static int64_t reference_workspace(const um_job *base) {
    const um_sparse_multiply_job *job = (const um_sparse_multiply_job *)base;
    return job->analyzes ? um_sparse_multiply_cpu_workspace(base)
                         : job->a.rows * job->n * um_dtype_bytes(job->a.dtype);
}

/* It needs no analysis, but one that it makes must serve the other kernels. */
static um_status multiply_reference(const um_job *base) {
    static um_sparse_reference *const typed[] = {UM_EACH_TYPED(um_sparse_multiply_reference)};
    const um_sparse_multiply_job *job = (const um_sparse_multiply_job *)base;
    return job->analyzes ? um_sparse_multiply_cpu(base) : typed[um_typed_index(job->a.dtype)](base);
}

static um_status sample_reference(const um_job *base) {
    static um_sparse_reference *const typed[] = {UM_EACH_TYPED(um_sparse_sample_reference)};
    return typed[um_typed_index(((const um_sparse_sample_job *)base)->c.dtype)](base);
}

#if defined(__x86_64__)
static const um_sparse_loops *const avx2[] = {UM_EACH_TYPED(&um_sparse_avx2)};
#endif
static const um_sparse_loops *const portable[] = {UM_EACH_TYPED(&um_sparse_portable)};

#define MULTIPLY .workspace = um_sparse_multiply_cpu_workspace, .run = um_sparse_multiply_cpu

const um_kernel um_sparse_multiply_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "sparse_avx2", .needs = UM_AVX2, MULTIPLY, .variant = avx2},
#endif
    {.name = "sparse_portable", MULTIPLY, .variant = portable},
    {.name = "reference",
     .workspace = reference_workspace,
     .run = multiply_reference,
     .variant = portable},
    {0},
};

const um_kernel um_sparse_sample_cpu_kernels[] = {
#if defined(__x86_64__)
    {.name = "sparse_avx2", .needs = UM_AVX2, .run = um_sparse_sample_cpu, .variant = avx2},
#endif
    {.name = "sparse_portable", .run = um_sparse_sample_cpu, .variant = portable},
    {.name = "reference", .run = sample_reference},
    {0},
};
