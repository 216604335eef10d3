/* What the operations on a matrix's structure are given. Any size may be 0. */
#ifndef UM_SPARSE_STRUCTURE_JOB_H
#define UM_SPARSE_STRUCTURE_JOB_H

#include "sparse/analysis.h"

typedef struct um_structure_job um_structure_job;

/* One operation. It is written once, over entries.h, for every device. */
typedef struct {
    int64_t (*workspace)(const um_structure_job *job); /* NULL for none */
    um_status (*run)(um_structure_job *job);
    um_status (*reference)(const um_structure_job *job); /* NULL if `run` is plain enough */
} um_structure_task;

struct um_structure_job {
    um_job job;
    const um_structure_task *task;
    um_matrix a, out;
    um_analysis analysis;
    um_compress_rule rule;
    uint32_t found;
    /* A dense matrix, as [lines, line_length]. If `flipped`, its lines are the caller's columns. */
    um_tensor view;
    um_buffer dense;
    bool flipped;
};

/* Starts the list of operands of a zeroed job. */
UM_INLINE um_operation um_structure_begin(um_structure_job *job, const um_structure_task *task) {
    job->task = task;
    return (um_operation){.tables = &um_sparse_structure_tables, .job = &job->job};
}

/* to = alpha from, where each is dense and they may be the same. */
um_status um_scale_values(const um_job *job, um_scalar alpha, bool conjugates, int64_t count,
                          um_buffer from, int32_t from_dtype, um_buffer to, int32_t to_dtype);

int64_t um_structure_reference_bytes(const um_structure_job *job);
um_status um_convert_reference(const um_structure_job *job);
um_status um_compress_reference(const um_structure_job *job);
um_status um_to_dense_reference(const um_structure_job *job);
um_status um_from_dense_reference(const um_structure_job *job);

#endif
