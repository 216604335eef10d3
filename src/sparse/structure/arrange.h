/* Puts a matrix's entries in another order or format. */
#ifndef UM_SPARSE_STRUCTURE_ARRANGE_H
#define UM_SPARSE_STRUCTURE_ARRANGE_H

#include "sparse/structure/entries.h"

/* The arrays that `to` has are written, in the order that its flags ask for; ties keep theirs. If
 * `from` has no values, those of `to` receive positions. */
typedef struct {
    um_entries from, to;
    bool swaps; /* the lines of one are the indices of the other */
} um_arrangement;

int64_t um_arrange_bytes(const um_job *job, const um_arrangement *arrangement);
um_status um_arrange(const um_job *job, const um_arrangement *arrangement, um_buffer scratch);

typedef struct {
    bool by_rows;   /* otherwise by the matrix's own lines */
    uint32_t flags; /* GROUPED and SORTED */
    bool has_pointers, has_lines;
    bool moves_values; /* otherwise they stay, and are found through `order` */
} um_wishes;

/* A matrix as it is wished for, which shares with it the arrays that will do. */
typedef struct {
    um_entries entries;
    um_field order;
    um_arrangement making;
} um_arranged;

um_arranged um_arranged_carve(const um_matrix *matrix, um_wishes wishes, um_carver *memory);

#endif
