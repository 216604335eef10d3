/* Plain C that defines the answers of LLM.int8, and the rules that faster host code shares. */
#ifndef UM_INT8_REFERENCE_H
#define UM_INT8_REFERENCE_H

#include <math.h>

#include "core/floats.h"
#include "int8/job.h"

UM_INLINE float um_fma(float a, float b, float c) { return fmaf(a, b, c); }

#include "int8/rule.h"

/* What turns a row's values into codes; 0 where they are all 0. */
UM_INLINE float um_int8_factor(float scale) {
    const float factor = 127 / scale;
    return isfinite(factor) ? factor : 0;
}

/* How long the list of outlier columns is. */
int64_t um_int8_outlier_count(const um_int8_linear_job *job);

um_status um_int8_codec_reference(const um_job *base);
um_status um_int8_linear_reference(const um_job *base);

#endif
