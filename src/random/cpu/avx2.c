#include "core/simd/avx2.h"

#define LANES 4
#define FIRST_PAIRS 0, 4, 1, 5
#define LAST_PAIRS 2, 6, 3, 7
typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));

UM_INLINE lanes multiply_halves(lanes a, lanes b) {
    return (lanes)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

#include "random/cpu/fill_body.h"

um_status um_random_avx2(const um_job *job) { return fill(job); }
