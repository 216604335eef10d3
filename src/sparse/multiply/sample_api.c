/* Checks the arguments of SDDMM. */
#include <inttypes.h>

#include "core/tensor.h"
#include "sparse/multiply/job.h"

const um_kernel_tables um_sparse_sample_tables = {um_sparse_sample_cpu_kernels,
                                                  um_sparse_sample_gpu_kernels};

static um_status check_shapes(const um_matrix *c, const um_tensor *x, const um_tensor *y) {
    if (x->ndim != 2 || x->shape[0] != c->rows)
        return um_fail(UM_INVALID,
                       "x has shape %s; it must be [%" PRId64 ", k], since c has that many rows",
                       um_shape_describe(x->ndim, x->shape).text, c->rows);
    if (y->ndim != 2 || y->shape[0] != x->shape[1] || y->shape[1] != c->columns)
        return um_fail(UM_INVALID,
                       "y has shape %s; it must be [%" PRId64 ", %" PRId64
                       "], the columns of x by those of c",
                       um_shape_describe(y->ndim, y->shape).text, x->shape[1], c->columns);
    return UM_OK;
}

/* A conjugated view stores the conjugate of the result, which is that of every term. */
static void remove_conjugation(um_sparse_sample_job *job) {
    job->c.flags &= ~(uint32_t)UM_SPARSE_CONJUGATED;
    job->alpha.imaginary = -job->alpha.imaginary;
    job->beta.imaginary = -job->beta.imaginary;
    job->conjugates_x = !job->conjugates_x;
    job->conjugates_y = !job->conjugates_y;
}

static um_status sample(um_scalar alpha, const um_tensor *x, const um_tensor *y, um_scalar beta,
                        const um_sparse *c, uint32_t flags, const um_call *call, bool planning,
                        um_plan *plan) {
    um_sparse_sample_job job = {.alpha = alpha, .beta = beta};
    UM_TRY(um_matrix_describe("c", c, &job.c));
    UM_TRY(um_sparse_check_flags(flags, UM_CONJUGATE_X | UM_CONJUGATE_Y));
    UM_TRY(um_sparse_check_scalar("alpha", alpha, job.c.dtype));
    UM_TRY(um_sparse_check_scalar("beta", beta, job.c.dtype));
    UM_TRY(um_sparse_check_dense("x", x, job.c.dtype));
    UM_TRY(um_sparse_check_dense("y", y, job.c.dtype));
    UM_TRY(check_shapes(&job.c, x, y));
    job.k = x->shape[1];
    job.conjugates_x = flags & UM_CONJUGATE_X && um_dtype_is_complex(job.c.dtype);
    job.conjugates_y = flags & UM_CONJUGATE_Y && um_dtype_is_complex(job.c.dtype);
    if (job.c.flags & UM_SPARSE_CONJUGATED)
        remove_conjugation(&job);

    const um_tensor y_by_columns = um_dense_transposed(y);
    um_operation operation = {.tables = &um_sparse_sample_tables, .job = &job.job};
    /* Whatever beta is, a copy of the values must carry their padding there and back. */
    um_operation_add_matrix(&operation, "c", c, UM_READ, UM_READ | UM_WRITE, &job.c);
    um_operation_add(&operation, "x", x, UM_READ, &job.x);
    um_operation_add(&operation, "y", &y_by_columns, UM_READ, &job.y);
    return um_sparse_dispatch(&operation, call, planning, plan);
}

um_status um_sparse_sample(um_scalar alpha, const um_tensor *x, const um_tensor *y, um_scalar beta,
                           const um_sparse *c, uint32_t flags, const um_call *call) {
    return sample(alpha, x, y, beta, c, flags, call, false, NULL);
}

um_status um_sparse_sample_plan(um_scalar alpha, const um_tensor *x, const um_tensor *y,
                                um_scalar beta, const um_sparse *c, uint32_t flags,
                                const um_call *call, um_plan *plan) {
    return sample(alpha, x, y, beta, c, flags, call, true, plan);
}
