#ifndef UM_RANDOM_CPU_KERNELS_H
#define UM_RANDOM_CPU_KERNELS_H

#include "random/job.h"

um_status um_random_avx512(const um_job *job);
um_status um_random_avx2(const um_job *job);
um_status um_random_neon(const um_job *job);
um_status um_random_portable(const um_job *job);

#endif
