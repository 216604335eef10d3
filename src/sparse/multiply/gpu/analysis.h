/* The analysis of SpMV and SpMM on a GPU: the matrix by rows, and where its tiles start.
 *
 * A matrix that is not stored by rows is read through an order. If that scatters values that
 * outgrow the cache, reading them all twice over is quicker. So a caller's analysis then copies
 * them as stored and by rows, and a product uses the second copy if the first is still right. */
#ifndef UM_SPARSE_MULTIPLY_GPU_ANALYSIS_H
#define UM_SPARSE_MULTIPLY_GPU_ANALYSIS_H

#include "sparse/multiply/job.h"
#include "sparse/rows.h"

typedef struct {
    um_rows a;
    um_buffer first_rows;
    /* If present, the values by rows, and a word that is not 0 if they may not be used. */
    um_buffer copied_values, gathers;
} um_tiled_rows;

/* Each takes from the workspace what it needs: the first only counts. */
void um_tiled_rows_reserve(const um_sparse_multiply_job *job, um_carver *workspace);
/* Makes the analysis if the job asks for one or brings none. */
um_status um_tiled_rows_get(const um_sparse_multiply_job *job, um_carver *workspace,
                            um_tiled_rows *rows);

#endif
