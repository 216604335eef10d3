/* The bookkeeping of a um_sparse_analysis: its memory, and whether it suits a call. */
#ifndef UM_SPARSE_ANALYSIS_H
#define UM_SPARSE_ANALYSIS_H

#include "sparse/matrix.h"

enum { UM_ANALYSIS_FACTS = 44 };

/* An analysis, as a job holds it. */
typedef struct {
    bool given;
    um_buffer memory;                 /* aligned to 16 bytes */
    int64_t entries;                  /* of the result */
    int64_t facts[UM_ANALYSIS_FACTS]; /* what the host must know; the operation's own */
    um_tensor tensor;                 /* of the memory, for the list of operands */
} um_analysis;

/* What an analysis was made for. One that is given to another call is refused. */
typedef struct {
    const char *operation;               /* as in "um_sparse_solve" */
    const um_matrix *matrices[3];        /* or NULL; their formats, shapes and promises count */
    int64_t options[4];                  /* and whatever else it depends on */
    int64_t (*bytes)(const um_job *job); /* of its memory; it sees no buffers */
} um_analysis_subject;

/* Ends an `_analyze` call or its twin, in the place of um_sparse_dispatch. The kernel, which is
 * always run, fills in `made`: its memory, and on the host its entries and facts. */
um_status um_analysis_make(um_operation *operation, const um_analysis_subject *subject,
                           um_sparse_analysis *given, um_analysis *made, const um_call *call,
                           bool planning, um_plan *plan);

/* Checks a caller's analysis, which may be NULL, and lists its memory. Call it after listing
 * another operand. */
um_status um_analysis_use(um_operation *operation, const um_analysis_subject *subject,
                          const um_sparse_analysis *given, um_analysis *used);

#endif
