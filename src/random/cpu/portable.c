#include "core/simd/portable.h"

#define LANES 2
#define FIRST_PAIRS 0, 2
#define LAST_PAIRS 1, 3
typedef uint64_t lanes __attribute__((vector_size(8 * LANES)));

UM_INLINE lanes multiply_halves(lanes a, lanes b) {
    return (lanes){(uint64_t)(uint32_t)a[0] * (uint32_t)b[0],
                   (uint64_t)(uint32_t)a[1] * (uint32_t)b[1]};
}

#include "random/cpu/fill_body.h"

um_status um_random_portable(const um_job *job) { return fill(job); }
