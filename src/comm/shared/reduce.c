#include "comm/reduce.h"

#include <stdatomic.h>

#include "comm/shared/reducers.h"
#include "core/features.h"

static um_reducer *best_reducer(void) {
#if defined(__x86_64__)
    if (um_cpu_features() & UM_AVX2)
        return um_reduce_avx2;
#endif
    return um_reduce_portable;
}

void um_reduce(int32_t dtype, int32_t reduction, const void *const *sources, int32_t source_count,
               void *out, int64_t count) {
    static _Atomic(um_reducer *) chosen; /* remembered, since a hypervisor makes CPUID slow */
    um_reducer *reducer = chosen;
    if (!reducer)
        chosen = reducer = best_reducer();
    reducer(dtype, reduction, sources, source_count, out, count);
}
