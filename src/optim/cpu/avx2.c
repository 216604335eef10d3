#include "core/simd/avx2.h"

#include "optim/cpu/step_body.h"

um_status um_step_avx2(const um_job *base) { return step(base); }
