/* The GPU kernels of `linear`, as rows for table.c. */
#ifndef UM_LINEAR_GPU_LAUNCH_H
#define UM_LINEAR_GPU_LAUNCH_H

#include "linear/job.h"

UM_INLINE const um_linear_job *um_as_linear(const um_job *job) {
    return (const um_linear_job *)job;
}

bool um_linear_hopper_fits(const um_job *base);
um_status um_linear_hopper_run(const um_job *base);

bool um_linear_hopper_list_fits(const um_job *job);
bool um_linear_hopper_list_beats_blas(const um_job *job);
int64_t um_linear_hopper_list_workspace(const um_job *job);
um_status um_linear_hopper_list_run(const um_job *job);

bool um_linear_matrix_fits(const um_job *base);
int64_t um_linear_matrix_workspace(const um_job *job);
um_status um_linear_matrix_run(const um_job *base);
/* Adds `splits` arrays of f32 and the bias, into the result. */
um_status um_launch_split_sum(const um_linear_job *job, um_buffer sums, int32_t splits);

bool um_linear_persistent_fits(const um_job *base);
/* It never splits k, so it needs many results to keep every unit busy. */
bool um_linear_persistent_fills_device(const um_job *base);
um_status um_linear_persistent_run(const um_job *base);

bool um_linear_scaled_mfma_fits(const um_job *base);
um_status um_linear_scaled_mfma_run(const um_job *base);

bool um_linear_rows_fits(const um_job *base);
um_status um_linear_rows_run(const um_job *base);
um_status um_linear_tiled_run(const um_job *base);

#endif
