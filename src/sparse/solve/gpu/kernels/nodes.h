/* A solve as both of its kernels see it, and what they do alike with a node. */
#ifndef UM_SPARSE_SOLVE_GPU_KERNELS_NODES_H
#define UM_SPARSE_SOLVE_GPU_KERNELS_NODES_H

#include "kernel/atomic.h"
#include "sparse/number.h"
#include "sparse/solve/gpu/kernels/solve_args.h"

typedef struct {
    const UM_GLOBAL uint8_t *schedule;
    const UM_GLOBAL um_number *values, *b;
    UM_GLOBAL um_number *x, *solved;
    UM_GLOBAL uint32_t *pivot;
    const um_solve_args *args;
} solve_view;

UM_INLINE const UM_GLOBAL int32_t *words_at(const UM_GLOBAL uint8_t *schedule, int64_t offset) {
    return (const UM_GLOBAL int32_t *)(schedule + offset);
}

UM_INLINE um_solve_node node_at(const UM_GLOBAL uint8_t *schedule, const um_solve_args *args,
                                int64_t number) {
    return ((const UM_GLOBAL um_solve_node *)(schedule + args->at.nodes))[number];
}

UM_INLINE int64_t start_of(const solve_view *s, int64_t number) {
    return um_index_at(words_at(s->schedule, s->args->at.starts), s->args->wide_schedule, number);
}

UM_INLINE int32_t source_of(const solve_view *s, int64_t entry) {
    return words_at(s->schedule, s->args->at.sources)[entry];
}

UM_INLINE int64_t place_of(const solve_view *s, int64_t entry) {
    return um_index_at(words_at(s->schedule, s->args->at.places), s->args->wide_schedule, entry);
}

UM_INLINE um_number value_at(const solve_view *s, int64_t place) {
    um_number value = um_number_of(-1, 0);
    if (place != UM_PART)
        value = s->values[place];
    return um_conjugated_if(value, s->args->conjugated);
}

/* The pivot is an i64 that starts as -1, and rows fit its low word. */
UM_INLINE void report_pivot(UM_GLOBAL uint32_t *pivot, int32_t row) {
    um_atomic_min(pivot, (uint32_t)row);
    um_atomic_min(pivot + 1, 0);
}

/* A node's value is (given - its sum) / diagonal. */
typedef struct {
    um_number given, diagonal;
    bool divides;
} node_terms;

/* A node's diagonal entries. Nearly always there is one, whose place is loaded ahead. */
typedef struct {
    int64_t first, end, first_place;
} diagonal_entries;

UM_INLINE diagonal_entries find_diagonal(const solve_view *s, int32_t row, int64_t first,
                                         int64_t end) {
    diagonal_entries found = {first, row == UM_PART || s->args->unit_diagonal ? first : end, 0};
    if (found.first < found.end)
        found.first_place = place_of(s, first);
    return found;
}

UM_INLINE node_terms read_terms(const solve_view *s, int32_t row, int64_t column,
                                diagonal_entries diagonal) {
    node_terms terms = {um_zero(), um_zero(), row != UM_PART && !s->args->unit_diagonal};
    if (diagonal.first < diagonal.end)
        terms.diagonal = value_at(s, diagonal.first_place);
    if (row != UM_PART)
        terms.given =
            um_scaled(um_number_from_words(s->args->alpha), s->b[row * s->args->n + column]);
    UM_NO_UNROLL
    for (int64_t entry = diagonal.first + 1; entry < diagonal.end; entry++)
        terms.diagonal = um_plus(terms.diagonal, value_at(s, place_of(s, entry)));
    if (terms.divides && !column && um_is_zero(terms.diagonal))
        report_pivot(s->pivot, row);
    return terms;
}

UM_INLINE um_number node_value(node_terms terms, um_number sum) {
    const um_number rest = um_minus(terms.given, sum);
    return terms.divides ? um_over(rest, terms.diagonal) : rest;
}

#endif
