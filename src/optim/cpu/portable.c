#include "core/simd/portable.h"

#include "optim/cpu/step_body.h"

um_status um_step_portable(const um_job *base) { return step(base); }
