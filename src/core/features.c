#include "core/features.h"
uint32_t um_cpu_features(void) { return 0; }
