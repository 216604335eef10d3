#include "core/simd/avx512.h"

#define LANES 8
#define FIRST_PAIRS 0, 8, 1, 9, 2, 10, 3, 11
#define LAST_PAIRS 4, 12, 5, 13, 6, 14, 7, 15
typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));

UM_INLINE lanes multiply_halves(lanes a, lanes b) {
    return (lanes)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

#include "random/cpu/fill_body.h"

um_status um_random_avx512(const um_job *job) { return fill(job); }
