/* What covariance kernels are given. */
#ifndef UM_DENSE_JOB_H
#define UM_DENSE_JOB_H

#include "core/scalars.h"
#include "dense/args.h"
#include "device/operation.h"

typedef struct {
    um_job job;
    um_covariance_args args;
    bool is_double;
    double ddof;
    um_buffer x, y, fweights, aweights, out, bad_weights; /* those absent are NULL */
} um_covariance_job;

/* Real number `index` of one of the job's arrays, on the CPU. */
UM_INLINE double um_real_at(const um_covariance_job *job, um_buffer array, int64_t index) {
    const void *start = um_buffer_pointer(array);
    return job->is_double ? ((const double *)start)[index] : ((const float *)start)[index];
}

UM_INLINE void um_set_result(const um_covariance_job *job, int64_t index, double value) {
    if (job->is_double)
        ((double *)um_buffer_pointer(job->out))[index] = value;
    else
        ((float *)um_buffer_pointer(job->out))[index] = (float)value;
}

UM_INLINE double um_weight_at(const um_covariance_job *job, um_buffer weights, int64_t index) {
    return weights.base ? um_real_at(job, weights, index) : 1;
}

UM_INLINE double um_observed(const um_covariance_job *job, int64_t row, int64_t observation) {
    const um_covariance_args *args = &job->args;
    const bool in_x = row < args->x_rows;
    const int64_t variable = (in_x ? row : row - args->x_rows) >> args->is_complex;
    return um_real_at(job, in_x ? job->x : job->y,
                      ((variable * args->observations + observation) << args->is_complex) +
                          (row & args->is_complex));
}

extern const um_kernel um_covariance_cpu_kernels[], um_covariance_gpu_kernels[];

#endif
