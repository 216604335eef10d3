#include "core/simd/neon.h"

#define LANES 2
#define FIRST_PAIRS 0, 2
#define LAST_PAIRS 1, 3
typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));

UM_INLINE lanes multiply_halves(lanes a, lanes b) {
    return (lanes)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}

#include "random/cpu/fill_body.h"

um_status um_random_neon(const um_job *job) { return fill(job); }
