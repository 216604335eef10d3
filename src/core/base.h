/* What all host code uses. */
#ifndef UM_CORE_BASE_H
#define UM_CORE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unmoat/core.h"

#define UM_INLINE static inline __attribute__((always_inline))
#define UM_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

UM_INLINE int64_t um_min(int64_t a, int64_t b) { return a < b ? a : b; }
UM_INLINE int64_t um_max(int64_t a, int64_t b) { return a > b ? a : b; }
UM_INLINE int64_t um_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
UM_INLINE int64_t um_round_up(int64_t a, int64_t b) { return um_ceil_div(a, b) * b; }

#endif
