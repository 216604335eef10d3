/* The functions of um_sparse_loops, over an instruction set's vectors. */
#ifndef UM_SPARSE_MULTIPLY_CPU_LOOPS_H
#define UM_SPARSE_MULTIPLY_CPU_LOOPS_H

#include "sparse/multiply/cpu/spmm.h"
#include "sparse/multiply/cpu/spmv.h"

/* A y this large would leave the cache before anything read it. */
enum { LEAST_STREAMED_BYTES = 32 << 20 };

static void run_rows(const product *p, int64_t first, int64_t end, bool streams) {
    if (p->n == 1 && p->order)
        vector_rows(*p, first, end);
    else if (p->n == 1 && p->wide)
        vector_rows(with_width(p, true), first, end);
    else if (p->n == 1)
        vector_rows(with_width(p, false), first, end);
    else if (p->wide || p->order)
        matrix_rows(*p, first, end, streams);
    else
        matrix_rows(with_width(p, false), first, end, streams);
}

static void multiply_rows(const um_sparse_multiply_job *job, const um_rows *a, int64_t first,
                          int64_t end) {
    const product p = product_of(job, a);
    const int64_t row_bytes = p.n * UM_NUMBER_BYTES;
    const bool streams = !p.reads_y && a->rows * row_bytes >= LEAST_STREAMED_BYTES &&
                         row_bytes % LINE_BYTES == 0 && (uintptr_t)p.y % 16 == 0;
    run_rows(&p, first, end, streams);
}

static void mark_groups(const um_sparse_multiply_job *job, const um_rows *a, int64_t first,
                        int64_t end) {
    const product p = product_of(job, a);
    uint8_t *marks = um_buffer_pointer(job->analysis.memory);
    for (int64_t group = first; group < end; group++)
        marks[group] = marks_of_group(&p, group * GROUP);
}

/* A part is multiplied as a matrix of one row. */
static void sum_part(const um_sparse_multiply_job *job, const um_rows *a, int64_t first,
                     int64_t end, void *sums) {
    const int64_t wide_ends[] = {first, end};
    const int32_t ends[] = {(int32_t)first, (int32_t)end};
    product p = product_of(job, a);
    p.pointers = p.wide ? (const int32_t *)wide_ends : ends;
    p.y = sums;
    p.alpha = um_number_of(1, 0);
    p.reads_y = p.conjugates_sums = false;
    run_rows(&p, 0, 1, false);
}

static void join_parts(const um_sparse_multiply_job *job, const um_rows *a, int64_t row,
                       const void *sums, int64_t parts) {
    const product p = product_of(job, a);
    for (int64_t j = 0; j < p.n; j++) {
        um_number sum = um_zero();
        for (int64_t part = 0; part < parts; part++)
            sum = um_plus(sum, ((const um_number *)sums)[part * p.n + j]);
        finish(&p, sum, &p.y[row * p.n + j]);
    }
}

UM_INLINE um_number dot(const um_number *x, vector signs, const um_number *y, int64_t k) {
    vector even = {0}, odd = {0};
    for (; k >= 2 * (int64_t)WIDTH; k -= WIDTH + WIDTH, x += WIDTH + WIDTH, y += WIDTH + WIDTH) {
        even = multiply_add(load(x), signs, load(y), even);
        odd = multiply_add(load(x + WIDTH), signs, load(y + WIDTH), odd);
    }
    for (; k > 0; k -= WIDTH, x += WIDTH, y += WIDTH)
        even = multiply_add(load_first(x, um_min(k, WIDTH)), signs, load_first(y, um_min(k, WIDTH)),
                            even);
    return total(even + odd);
}

UM_INLINE void fetch_start(const um_number *row, int64_t k) {
    enum { MOST_BYTES = 8 * LINE_BYTES };
    for (int64_t at = 0; at < um_min(k * UM_NUMBER_BYTES, MOST_BYTES); at += LINE_BYTES)
        __builtin_prefetch((const char *)row + at);
}

static void sample(void *argument, int32_t worker, int64_t first, int64_t end) {
    enum { ENTRIES_AHEAD = 8 };
    const um_sparse_sample_job job = *(const um_sparse_sample_job *)argument;
    const um_number *x = um_buffer_pointer(job.x), *y = um_buffer_pointer(job.y);
    const um_number alpha = um_number_from_scalar(job.alpha),
                    beta = um_number_from_scalar(job.beta);
    const vector signs = signs_for(job.conjugates_x != job.conjugates_y);
    um_number *values = um_buffer_pointer(job.c.values);
    um_entry_walk entry = um_walk_entries(&job.c, first, end);
    um_entry_walk later = um_walk_entries(&job.c, first + ENTRIES_AHEAD, end);
    while (um_next_entry(&entry)) {
        if (job.k && um_next_entry(&later)) {
            if (later.row != entry.row)
                fetch_start(x + later.row * job.k, job.k);
            fetch_start(y + later.column * job.k, job.k);
        }
        const um_number sum =
            job.k ? dot(x + entry.row * job.k, signs, y + entry.column * job.k, job.k) : um_zero();
        um_blend(alpha, um_conjugated_if(sum, job.conjugates_y), beta, &values[entry.at]);
    }
}

#endif
