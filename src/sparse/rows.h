/* The blocks that sparse operations are built from, on the job's device, CPU or GPU. None waits or
 * allocates, and the functions that give sizes see no buffers. */
#ifndef UM_SPARSE_ROWS_H
#define UM_SPARSE_ROWS_H

#include "sparse/matrix.h"

/* A matrix of any format, seen as CSR. Its last pointer may be less than `entries`. */
typedef struct {
    int32_t index_dtype, dtype; /* the index dtype is also that of pointers and order */
    bool conjugated;
    int64_t rows, columns, entries;
    um_buffer pointers, indices, values;
    um_buffer order; /* if present, entry i has values[order[i]] */
} um_rows;

typedef enum {
    /* Each row's entries in their stored order. It keeps no values, so what it keeps holds for any
     * matrix of this structure. CSR is taken as it is, and grouped COO needs only pointers. */
    UM_ROWS_GROUPED,
    /* Sorted, with duplicates summed, and without `order`. Canonical CSR is taken as it is. If the
     * matrix's values are absent, so are the result's. */
    UM_ROWS_CANONICAL
} um_rows_form;

/* The memory that the rows live in, and what making them needs besides. Each may be 0, and is a
 * multiple of 64. */
int64_t um_rows_kept_bytes(const um_job *job, const um_matrix *matrix, um_rows_form form);
int64_t um_rows_scratch_bytes(const um_job *job, const um_matrix *matrix, um_rows_form form);

um_status um_rows_make(const um_job *job, const um_matrix *matrix, um_rows_form form,
                       um_buffer kept, um_buffer scratch);
/* The rows that um_rows_make left in `kept`, in this call or an earlier one. */
um_rows um_rows_at(const um_job *job, const um_matrix *matrix, um_rows_form form, um_buffer kept);

/* Turns i64 counts[0, count) into the sums of those before each, and puts the total at [count]. */
int64_t um_prefix_sum_scratch_bytes(const um_job *job, int64_t count);
um_status um_prefix_sum(const um_job *job, um_buffer counts, int64_t count, um_buffer scratch);

/* Copies indices, from and to i32 or i64. They fit. */
um_status um_copy_indices(const um_job *job, um_buffer from, int32_t from_dtype, um_buffer to,
                          int32_t to_dtype, int64_t count);

/* Sets every byte. `to` is aligned to 4 bytes, and `bytes` is a multiple of 4. */
um_status um_fill_bytes(const um_job *job, um_buffer to, uint8_t value, int64_t bytes);

#endif
