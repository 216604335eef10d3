#include "core/simd/avx2.h"

#include "comm/shared/reduce_body.h"

void um_reduce_avx2(int32_t dtype, int32_t reduction, const void *const *sources,
                    int32_t source_count, void *out, int64_t count) {
    reduce((reduction_job){reduction, source_count, sources, out, count}, dtype);
}
