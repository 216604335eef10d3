/* The right answers of products with dense operands. A typed file. */
#include "sparse/multiply/cpu/kernels.h"
#include "sparse/multiply/entries.h"

/* The workspace holds a sum for each element of y. */
um_status UM_TYPED(um_sparse_multiply_reference)(const um_job *base) {
    const um_sparse_multiply_job *job = (const um_sparse_multiply_job *)base;
    const um_number *values = um_buffer_pointer(job->a.values), *x = um_buffer_pointer(job->x);
    um_number *sums = um_buffer_pointer(base->workspace), *y = um_buffer_pointer(job->y);
    const int64_t n = job->n;
    for (int64_t i = 0; i < job->a.rows * n; i++)
        sums[i] = um_zero();
    for (um_entry_walk entry = um_walk_entries(&job->a, 0, job->a.entries);
         um_next_entry(&entry);) {
        const um_number a = um_conjugated_if(values[entry.at], job->a.flags & UM_SPARSE_CONJUGATED);
        um_number *sum = sums + entry.row * n;
        for (int64_t j = 0; j < n; j++)
            sum[j] = um_multiply_add(
                a, um_conjugated_if(x[entry.column * n + j], job->conjugates_x), sum[j]);
    }
    for (int64_t i = 0; i < job->a.rows * n; i++)
        um_blend(um_number_from_scalar(job->alpha), sums[i], um_number_from_scalar(job->beta),
                 &y[i]);
    return UM_OK;
}

um_status UM_TYPED(um_sparse_sample_reference)(const um_job *base) {
    const um_sparse_sample_job *job = (const um_sparse_sample_job *)base;
    const um_number *x = um_buffer_pointer(job->x), *y = um_buffer_pointer(job->y);
    um_number *values = um_buffer_pointer(job->c.values);
    for (um_entry_walk entry = um_walk_entries(&job->c, 0, job->c.entries);
         um_next_entry(&entry);) {
        um_number sum = um_zero();
        for (int64_t j = 0; j < job->k; j++)
            sum = um_multiply_add(um_conjugated_if(x[entry.row * job->k + j], job->conjugates_x),
                                  um_conjugated_if(y[entry.column * job->k + j], job->conjugates_y),
                                  sum);
        um_blend(um_number_from_scalar(job->alpha), sum, um_number_from_scalar(job->beta),
                 &values[entry.at]);
    }
    return UM_OK;
}
