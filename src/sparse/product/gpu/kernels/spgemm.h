/* The arguments of every SpGEMM kernel. Rows and places in a and b fit 32 bits. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_SPGEMM_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_SPGEMM_H

#include "kernel/atomic.h"
#include "kernel/lanes.h"
#include "sparse/product/gpu/kernels/spgemm_args.h"

#ifdef UM_NUMBER_BYTES
#include "sparse/number.h"
/* Counts need no values, so the f32 files hold them for all dtypes. */
#define HAS_COUNTS (UM_NUMBER_BYTES == 4)
#else
typedef float um_number;
#endif

#define NO_COLUMN 0xffffffffu
#define CHECK_SHARED(type, bytes) typedef char type##_fits[sizeof(type) <= (bytes) ? 1 : -1]

typedef struct {
    const UM_GLOBAL int32_t *a_pointers, *a_indices, *b_pointers, *b_indices;
    const UM_GLOBAL um_number *a_values, *b_values;
    UM_GLOBAL uint8_t *analysis;
    UM_GLOBAL int32_t *out_indices; /* in an analysis, the list of long rows */
    UM_GLOBAL um_number *out_values;
    um_spgemm_args args;
} spgemm;

#define SPGEMM_PARAMETERS                                                                          \
    UM_BUFFER(const int32_t, a_pointers), UM_BUFFER(const int32_t, a_indices),                     \
        UM_BUFFER(const int32_t, b_pointers), UM_BUFFER(const int32_t, b_indices),                 \
        UM_BUFFER(const um_number, a_values), UM_BUFFER(const um_number, b_values),                \
        UM_BUFFER(uint8_t, analysis), UM_BUFFER(int32_t, out_indices),                             \
        UM_BUFFER(um_number, out_values), UM_ARGS(um_spgemm_args)
#define GIVEN_SPGEMM                                                                               \
    {UM_AT(a_pointers), UM_AT(a_indices), UM_AT(b_pointers),  UM_AT(b_indices),  UM_AT(a_values),  \
     UM_AT(b_values),   UM_AT(analysis),  UM_AT(out_indices), UM_AT(out_values), *UM_GIVEN_ARGS}

UM_INLINE UM_GLOBAL int64_t *out_pointers(const spgemm *all) {
    return (UM_GLOBAL int64_t *)all->analysis;
}
UM_INLINE UM_GLOBAL um_spgemm_totals *totals(const spgemm *all) {
    return (UM_GLOBAL um_spgemm_totals *)(all->analysis + all->args.totals_at);
}
UM_INLINE UM_GLOBAL uint32_t *tile_ways(const spgemm *all) {
    return (UM_GLOBAL uint32_t *)(all->analysis + all->args.ways_at);
}
UM_INLINE UM_GLOBAL uint32_t *hashed_tiles(const spgemm *all) {
    return (UM_GLOBAL uint32_t *)(all->analysis + all->args.hashed_at);
}
UM_INLINE UM_GLOBAL um_span *batches(const spgemm *all) {
    return (UM_GLOBAL um_span *)(all->analysis + all->args.batches_at);
}
UM_INLINE UM_GLOBAL um_piece *pieces(const spgemm *all) {
    return (UM_GLOBAL um_piece *)(all->analysis + all->args.pieces_at);
}

/* Slow pieces fill the list from its start, so that they run first, and the rest from its end. */
UM_INLINE UM_GLOBAL um_piece *piece_numbered(const spgemm *all, uint32_t number) {
    const uint32_t slow = all->args.slow_pieces;
    return pieces(all) + number + (number < slow ? 0 : all->args.piece_room - all->args.pieces);
}

UM_INLINE uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }
UM_INLINE int64_t larger64(int64_t a, int64_t b) { return a > b ? a : b; }

/* The low 32 bits of an index of either width. */
UM_INLINE uint32_t low_word(const spgemm *all, const UM_GLOBAL int32_t *array, uint32_t i) {
    return *(const UM_GLOBAL uint32_t *)((const UM_GLOBAL uint8_t *)array +
                                         (uint64_t)i * (all->args.index_words * 4));
}

UM_INLINE int64_t whole_column(const spgemm *all, uint32_t place) {
    return um_index_at(all->b_indices, all->args.index_words > 1, place);
}

UM_INLINE um_span span_at(const spgemm *all, const UM_GLOBAL int32_t *pointers, uint32_t row) {
    const um_span found = {low_word(all, pointers, row), low_word(all, pointers, row + 1)};
    return found;
}

/* Empty past the last row. */
UM_INLINE um_span entries_of(const spgemm *all, uint32_t row) {
    const um_span none = {0, 0};
    return row < all->args.rows ? span_at(all, all->a_pointers, row) : none;
}

/* That of an entry of a, or an empty one from `end` on, which is not 0. It has no branch, so that
 * the loads of several lists overlap. */
UM_INLINE um_span list_of(const spgemm *all, uint32_t entry, uint32_t end) {
    um_span list =
        span_at(all, all->b_pointers, low_word(all, all->a_indices, um_min_u32(entry, end - 1)));
    list.end = entry < end ? list.end : list.first;
    return list;
}

/* The last of `count` ascending starts that is not past `place`. */
UM_INLINE uint32_t row_holding(const UM_LDS uint32_t *starts, uint32_t count, uint32_t place) {
    uint32_t row = 0;
    for (; count > 1; count -= count / 2)
        row += starts[row + count / 2] <= place ? count / 2 : 0;
    return row;
}

UM_INLINE void store_entry(const spgemm *all, int64_t place, int64_t column, um_number sum) {
    um_index_set(all->out_indices, all->args.out_wide, place, column);
    all->out_values[place] = sum;
}

#endif
