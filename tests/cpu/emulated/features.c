#include "core/features.h"

uint32_t um_cpu_features(void) { return UM_AVX512 | UM_AVX512_VNNI | UM_AVX512_BF16 | UM_AMX; }
bool um_cpu_has_fast_bf16_dot(void) { return true; }
