/* What each ISA's file gives the kernel table. */
#ifndef UM_LINEAR_CPU_KERNELS_H
#define UM_LINEAR_CPU_KERNELS_H

#include "linear/job.h"

um_status um_linear_few_avx512_bf16(const um_job *job);
um_status um_linear_few_avx512(const um_job *job);
um_status um_linear_few_avx2(const um_job *job);
um_status um_linear_few_neon(const um_job *job);
um_status um_linear_few_portable(const um_job *job);

um_status um_linear_many_amx(const um_job *job);
um_status um_linear_many_avx512_bf16(const um_job *job);
um_status um_linear_many_avx512(const um_job *job);
um_status um_linear_many_avx2(const um_job *job);
um_status um_linear_many_neon(const um_job *job);
um_status um_linear_many_portable(const um_job *job);

int64_t um_linear_many_amx_bytes(const um_job *job);
int64_t um_linear_many_avx512_bf16_bytes(const um_job *job);
int64_t um_linear_many_avx512_bytes(const um_job *job);
int64_t um_linear_many_avx2_bytes(const um_job *job);
int64_t um_linear_many_neon_bytes(const um_job *job);
int64_t um_linear_many_portable_bytes(const um_job *job);

#endif
