/* What the kernels of SpMV and SpMM share: their buffers, their loads and their last step. */
#ifndef UM_SPARSE_PRODUCT_PARTS_H
#define UM_SPARSE_PRODUCT_PARTS_H

#include "kernel/kernel.h"

#include "sparse/multiply/gpu/kernels/multiply_args.h"
#include "sparse/number.h"

enum { THREADS = UM_MULTIPLY_THREADS, PER_PIECE = (int)sizeof(um_u32x4) / UM_NUMBER_BYTES };

/* As many numbers as one wide load holds. */
typedef union {
    um_u32x4 bits;
    um_number at[PER_PIECE];
} piece;

/* Those of four entries in a row. */
typedef union {
    um_u32x4 bits[UM_NUMBER_WORDS];
    um_number at[4];
} quad;

typedef struct {
    const UM_GLOBAL int32_t *pointers, *indices, *order;
    const UM_GLOBAL um_number *values, *x;
    const UM_GLOBAL int64_t *first_rows;
    UM_GLOBAL um_number *y;
    UM_GLOBAL um_number *carries; /* [tiles, 2, n]: the lead, then the open sum */
    const UM_GLOBAL um_number *copied_values;
    const UM_GLOBAL uint32_t *gathers;
    const um_multiply_args *args;
    bool has_order; /* set by choose_values */
} product;

#define PRODUCT_PARAMETERS                                                                         \
    UM_BUFFER(const int32_t, pointers), UM_BUFFER(const int32_t, indices),                         \
        UM_BUFFER(const int32_t, order), UM_BUFFER(const um_number, values),                       \
        UM_BUFFER(const um_number, x), UM_BUFFER(const int64_t, first_rows),                       \
        UM_BUFFER(um_number, y), UM_BUFFER(um_number, carries),                                    \
        UM_BUFFER(const um_number, copied_values), UM_BUFFER(const uint32_t, gathers),             \
        UM_ARGS(um_multiply_args)
#define GIVEN_PRODUCT                                                                              \
    {UM_AT(pointers),   UM_AT(indices), UM_AT(order),   UM_AT(values),        UM_AT(x),            \
     UM_AT(first_rows), UM_AT(y),       UM_AT(carries), UM_AT(copied_values), UM_AT(gathers),      \
     UM_GIVEN_ARGS,     false}

/* The matrix's own, or the analysis's copy by rows. */
UM_INLINE void choose_values(product *p) {
    p->has_order = p->args->has_order;
    if (p->args->has_copy && !*p->gathers) {
        p->values = p->copied_values;
        p->has_order = false;
    }
}

enum { LEAD = 0, OPEN = 1 };

UM_INLINE UM_GLOBAL um_number *carry_at(const product *p, int64_t tile, int kind) {
    return p->carries + (2 * tile + kind) * p->args->n;
}

UM_INLINE int64_t pointer_at(const product *p, int64_t row) {
    return um_index_at(p->pointers, p->args->wide, row);
}

UM_INLINE int64_t first_row_of(const product *p, int64_t tile, int tile_entries) {
    return p->first_rows[tile * (tile_entries / UM_MARK_ENTRIES)];
}

/* A place counted from a tile's first entry, in 32 bits: -1 before the tile, and past it 1 more
 * than its length. */
UM_INLINE int within_tile(int64_t place, int tile_entries) {
    return place < 0 ? -1 : (int)um_min64(place, tile_entries + 1);
}

UM_INLINE um_number value_at(const product *p, int64_t entry) {
    return p->values[p->has_order ? um_index_at(p->order, p->args->wide, entry) : entry];
}

UM_INLINE quad load_quad(const UM_GLOBAL um_number *first) {
    quad loaded;
    UM_UNROLL
    for (int i = 0; i < UM_NUMBER_WORDS; i++)
        loaded.bits[i] = um_load_once((const UM_GLOBAL um_u32x4 *)first + i);
    return loaded;
}

/* conj(a) x is conj(a conj(x)), so loops need only conjugate a, and times_alpha their sum. */
UM_INLINE um_number as_factor(const product *p, um_number value) {
    return um_conjugated_if(value, p->args->conjugates_a != p->args->conjugates_x);
}

UM_INLINE um_number times_alpha(const product *p, um_number sum) {
    return um_scaled(um_number_from_words(p->args->alpha),
                     um_conjugated_if(sum, p->args->conjugates_x));
}

UM_INLINE um_number ended(const product *p, um_number sum, const UM_GLOBAL um_number *old) {
    const um_number beta = um_number_from_words(p->args->beta);
    sum = times_alpha(p, sum);
    return um_is_zero(beta) ? sum : um_plus(sum, um_scaled(beta, *old));
}

#endif
