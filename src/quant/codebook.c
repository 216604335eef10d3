#include "quant/codebook.h"

#include <stddef.h>

#include "unmoat/quant.h"

static const float nf4[16] = {UM_NF4_VALUES}, fp4[16] = {UM_FP4_VALUES},
                   e2m1[16] = {UM_E2M1_VALUES};
static const float nested_map[256] = {UM_NESTED_MAP_VALUES};

const float *um_format_table(int32_t format) {
    if (format == UM_MXFP4 || format == UM_NVFP4)
        return e2m1;
    return format == UM_NF4 ? nf4 : format == UM_FP4 ? fp4 : NULL;
}

const float *um_nested_map(void) { return nested_map; }
