/* um_reduce, as built for each ISA. */
#ifndef UM_COMM_SHARED_REDUCERS_H
#define UM_COMM_SHARED_REDUCERS_H

#include "core/base.h"

typedef void um_reducer(int32_t dtype, int32_t reduction, const void *const *sources,
                        int32_t source_count, void *out, int64_t count);
um_reducer um_reduce_portable, um_reduce_avx2;

#endif
