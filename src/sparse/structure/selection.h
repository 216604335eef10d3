/* The entries of a matrix that a rule keeps, and their places in the result. */
#ifndef UM_SPARSE_STRUCTURE_SELECTION_H
#define UM_SPARSE_STRUCTURE_SELECTION_H

#include "sparse/structure/arrange.h"

typedef struct {
    um_arranged source;
    int32_t dtype;
    uint32_t flags; /* of a step */
    int64_t lowest, highest;
    um_number_words bound;
    um_buffer places; /* i64: the kept entries before each, and then all */
} um_selection;

/* Of the wishes it adds those that the rule needs. */
um_selection um_selection_carve(const um_matrix *matrix, const um_compress_rule *rule,
                                um_wishes wishes, um_carver *memory);
int64_t um_selection_scratch_bytes(const um_job *job, const um_selection *selection);
um_status um_selection_make(const um_job *job, const um_selection *selection, um_buffer scratch);
um_status um_selection_write(const um_job *job, const um_selection *selection,
                             const um_entries *to);

/* A step that reads an arranged matrix. */
um_step um_step_reading(int32_t kind, const um_arranged *source, int32_t dtype,
                        const um_entries *to);

#endif
