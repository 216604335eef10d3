#include "core/simd/portable.h"

#include "comm/shared/reduce_body.h"

void um_reduce_portable(int32_t dtype, int32_t reduction, const void *const *sources,
                        int32_t source_count, void *out, int64_t count) {
    reduce((reduction_job){reduction, source_count, sources, out, count}, dtype);
}
