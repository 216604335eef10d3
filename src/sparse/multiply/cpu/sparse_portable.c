/* Products with dense operands, in the 16-byte vectors that SSE2 and NEON have. A typed file. */
#define VECTOR_BYTES 16
#include "sparse/multiply/cpu/vectors.h"

UM_INLINE vector fused(vector a, vector b, vector c) { return a * b + c; }

UM_INLINE vector load_first(const um_number *from, int64_t count) {
    vector v = {0};
    UM_UNROLL
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count * PARTS)
            v[lane] = ((const um_real *)from)[lane];
    return v;
}

UM_INLINE void load_columns(const um_number *from, int64_t stride, vector columns[CHUNK]) {
    UM_UNROLL
    for (int i = 0; i < CHUNK; i++) {
        vector column = {0};
        UM_UNROLL
        for (int lane = 0; lane < LANES; lane++)
            column[lane] = load(from + lane / PARTS * stride)[i * PARTS + lane % PARTS];
        columns[i] = column;
    }
}

UM_INLINE bool is_clear(vector v) {
    uint64_t halves[2];
    memcpy(halves, &v, sizeof v);
    return !(halves[0] | halves[1]);
}

UM_INLINE um_number total(vector v) {
    UM_UNROLL
    for (int flip = LANES / 2; flip >= PARTS; flip /= 2)
        v += shuffled(v, ~0, flip);
    return number_in(v, 0);
}

UM_INLINE void stream(um_number *to, vector v) { store(to, v); }
UM_INLINE void end_streaming(void) {}

#include "sparse/multiply/cpu/loops.h"

const um_sparse_loops UM_TYPED(um_sparse_portable) = {mark_groups, multiply_rows, sum_part,
                                                      join_parts, sample};
