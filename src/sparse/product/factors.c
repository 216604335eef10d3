/* What all kernels share: the two factors that they multiply, and the result's pointers. */
#include "sparse/product/job.h"

enum { A, B, D, INPUTS };

typedef struct {
    um_buffer canonical[INPUTS], scratch;
    um_factors restated;
    int64_t bytes;
} layout;

static int input_count(const um_spgemm_job *job) { return job->has_addend ? INPUTS : D; }

static const um_matrix *input(const um_spgemm_job *job, int which) {
    return which == A ? &job->a : which == B ? &job->b : &job->d;
}

static bool is_restated(const um_spgemm_job *job, int which) {
    const bool is_scaled = which == A && (job->alpha.real != 1 || job->alpha.imaginary != 0);
    return job->has_addend ||
           (job->fills && (is_scaled || input(job, which)->flags & UM_SPARSE_CONJUGATED));
}

um_factors um_spgemm_factors(const um_spgemm_job *job) {
    const int64_t inner = job->a.columns + job->d.rows;
    const int64_t a_entries = job->a.entries + job->d.rows;
    const int64_t b_entries = job->b.entries + job->d.entries;
    const bool widens = um_max(inner, um_max(a_entries, b_entries)) > INT32_MAX;
    const int32_t index_dtype = widens ? UM_I64 : job->a.index_dtype;
    return (um_factors){.a = {.index_dtype = index_dtype,
                              .dtype = job->a.dtype,
                              .rows = job->a.rows,
                              .columns = inner,
                              .entries = a_entries},
                        .b = {.index_dtype = index_dtype,
                              .dtype = job->a.dtype,
                              .rows = inner,
                              .columns = job->b.columns,
                              .entries = b_entries}};
}

static void carve_rows(const um_spgemm_job *job, um_carver *carver, um_rows *rows) {
    const int64_t index_bytes = um_dtype_bytes(rows->index_dtype);
    rows->pointers = um_carve(carver, (rows->rows + 1) * index_bytes);
    rows->indices = um_carve(carver, rows->entries * index_bytes);
    if (job->fills)
        rows->values = um_carve(carver, rows->entries * um_dtype_bytes(rows->dtype));
}

static layout lay_out(const um_spgemm_job *job, um_buffer start) {
    const um_spgemm_method *method = job->base.variant;
    um_carver carver = {start, 0};
    layout parts = {.restated = um_spgemm_factors(job)};
    int64_t scratch = method->scratch_bytes(job);
    if (!job->fills)
        scratch = um_max(scratch, um_prefix_sum_scratch_bytes(&job->base, job->a.rows));
    for (int which = A; which < input_count(job); which++) {
        const um_matrix *matrix = input(job, which);
        parts.canonical[which] =
            um_carve(&carver, um_rows_kept_bytes(&job->base, matrix, UM_ROWS_CANONICAL));
        scratch = um_max(scratch, um_rows_scratch_bytes(&job->base, matrix, UM_ROWS_CANONICAL));
    }
    if (is_restated(job, A))
        carve_rows(job, &carver, &parts.restated.a);
    if (is_restated(job, B))
        carve_rows(job, &carver, &parts.restated.b);
    parts.scratch = um_carve(&carver, scratch);
    parts.bytes = carver.bytes;
    return parts;
}

int64_t um_spgemm_workspace(const um_job *base) {
    return lay_out((const um_spgemm_job *)base, (um_buffer){0}).bytes;
}

/* Puts `to` in the place of rows[which], if that is needed. */
static um_status restate(const um_spgemm_job *job, um_rows *rows, int which, const um_rows *to) {
    if (!is_restated(job, which))
        return UM_OK;
    const um_spgemm_method *method = job->base.variant;
    const um_rows top = rows[which];
    const um_restate_args args = {
        .items = um_max(to->rows + 1, to->entries),
        .rows = top.rows,
        .columns = top.columns,
        .rows_below = to->rows - top.rows,
        .scale = um_scalar_words(which == A ? job->alpha : (um_scalar){1, 0}, top.dtype),
        .diagonal = um_scalar_words(job->beta, top.dtype),
        .wide = top.index_dtype == UM_I64,
        .to_wide = to->index_dtype == UM_I64,
        .has_diagonal = to->columns > top.columns,
        .has_values = job->fills,
        .below_has_values = job->reads_addend,
        .conjugated = top.conjugated,
        .below_conjugated = rows[D].conjugated};
    rows[which] = *to;
    return method->restate(job, &args, &top, &rows[D], to);
}

um_status um_spgemm_run(const um_job *base) {
    const um_spgemm_job *job = (const um_spgemm_job *)base;
    const um_spgemm_method *method = base->variant;
    const layout parts = lay_out(job, base->workspace);
    um_rows rows[INPUTS] = {0};
    for (int which = A; which < input_count(job); which++) {
        const um_matrix *matrix = input(job, which);
        UM_TRY(
            um_rows_make(base, matrix, UM_ROWS_CANONICAL, parts.canonical[which], parts.scratch));
        rows[which] = um_rows_at(base, matrix, UM_ROWS_CANONICAL, parts.canonical[which]);
    }
    UM_TRY(restate(job, rows, A, &parts.restated.a));
    UM_TRY(restate(job, rows, B, &parts.restated.b));

    const um_factors factors = {rows[A], rows[B]};
    const um_buffer pointers = job->analysis->memory;
    if (job->fills) {
        UM_TRY(um_copy_indices(base, pointers, UM_I64, job->out.outer, job->out.index_dtype,
                               job->a.rows + 1));
        return job->out.entries ? method->fill(job, &factors, parts.scratch) : UM_OK;
    }
    UM_TRY(method->count(job, &factors, parts.scratch));
    UM_TRY(um_prefix_sum(base, pointers, job->a.rows, parts.scratch));
    const um_buffer total = um_buffer_at(pointers, job->a.rows * (int64_t)sizeof(int64_t));
    return base->context->ops->read(base->context, total, &job->analysis->entries, sizeof(int64_t),
                                    base->call->stream);
}
