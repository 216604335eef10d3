/* Reductions on the CPU, by the rule of um_reduction. */
#ifndef UM_COMM_REDUCE_H
#define UM_COMM_REDUCE_H

#include "comm/collective.h"

/* out[i] = the reduction of sources[0][i], sources[1][i] and so on, in that order. `out` may be one
 * of the sources. Each is aligned to its elements. */
void um_reduce(int32_t dtype, int32_t reduction, const void *const *sources, int32_t source_count,
               void *out, int64_t count);

#endif
