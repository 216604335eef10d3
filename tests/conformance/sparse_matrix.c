/* Seeded sparse matrices on the host. */
#include "sparse_matrix.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void matrix_append(host_matrix *matrix, host_entry entry) {
    if (matrix->count == matrix->room) {
        matrix->room = 2 * matrix->room + 64;
        host_entry *entries = allocate_zeroed(matrix->room * (int64_t)sizeof entry);
        if (matrix->count)
            memcpy(entries, matrix->entries, (size_t)matrix->count * sizeof entry);
        free(matrix->entries);
        matrix->entries = entries;
    }
    matrix->entries[matrix->count++] = entry;
}

typedef struct {
    matrix_spec spec;
    int32_t dtype;
    random_source *random;
    host_matrix matrix;
} maker;

static bool one_in(maker *make, uint32_t trait, int64_t odds) {
    return make->spec.traits & trait && !random_below(make->random, odds);
}

static void put(maker *make, int64_t row, int64_t column) {
    if (column < 0 || column >= make->spec.columns)
        return;
    const bool exact = !(make->spec.traits & WITH_RANDOM_VALUES);
    do {
        const double complex value = one_in(make, WITH_STORED_ZEROS, 6)
                                         ? 0
                                         : number_random(make->dtype, exact, make->random);
        matrix_append(&make->matrix, (host_entry){row, column, value});
    } while (one_in(make, WITH_DUPLICATES, 4));
}

/* One from each of `length` equal parts of the row, so that they ascend. */
static void put_scattered(maker *make, int64_t row, int64_t length) {
    const int64_t columns = make->spec.columns;
    length = um_min(length, columns);
    for (int64_t i = 0; i < length; i++) {
        const int64_t first = i * columns / length, end = (i + 1) * columns / length;
        put(make, row, first + random_below(make->random, end - first));
    }
}

static void put_stencil(maker *make, int64_t row) {
    const int64_t side = um_max((int64_t)sqrt((double)make->spec.rows), 2);
    put(make, row, row - side);
    if (row % side)
        put(make, row, row - 1);
    put(make, row, row);
    if ((row + 1) % side)
        put(make, row, row + 1);
    put(make, row, row + side);
}

static bool is_left_empty(int64_t row, int64_t rows) {
    const int64_t twelfth = row * 12 / rows;
    return twelfth == 0 || (twelfth >= 3 && twelfth < 7) || row == rows - 1 || row % 7 == 5;
}

static void put_row(maker *make, int64_t row) {
    const matrix_spec spec = make->spec;
    if (spec.pattern == PATTERN_STENCIL) {
        put_stencil(make, row);
    } else if (spec.pattern == PATTERN_BANDED) {
        for (int64_t i = 0; i < spec.per_row; i++)
            put(make, row, row - spec.per_row / 2 + i);
    } else if (spec.pattern == PATTERN_DENSE ||
               (spec.pattern == PATTERN_POWER_LAW && row == spec.rows / 3)) {
        put_scattered(make, row, spec.columns);
    } else if (spec.pattern == PATTERN_POWER_LAW) {
        const double rank = 1 - random_between(make->random, 0, 1);
        put_scattered(make, row, (int64_t)((double)spec.per_row * 0.4 * (pow(rank, -0.75) - 1)));
    } else if (spec.pattern == PATTERN_UNIFORM || !is_left_empty(row, spec.rows)) {
        put_scattered(make, row, random_below(make->random, 2 * spec.per_row + 1));
    }
}

static void shuffle(host_matrix *matrix, random_source *random) {
    for (int64_t i = matrix->count - 1; i > 0; i--) {
        host_entry *other = &matrix->entries[random_below(random, i + 1)];
        const host_entry held = *other;
        *other = matrix->entries[i];
        matrix->entries[i] = held;
    }
}

host_matrix matrix_new(matrix_spec spec, int32_t dtype, random_source *random) {
    maker make = {spec, dtype, random, {spec.rows, spec.columns}};
    for (int64_t row = 0; row < spec.rows && spec.pattern != PATTERN_EMPTY; row++)
        put_row(&make, row);
    if (spec.traits & WITH_SHUFFLING)
        shuffle(&make.matrix, random);
    return make.matrix;
}

void matrix_transpose(host_matrix *matrix, bool conjugate) {
    *matrix =
        (host_matrix){matrix->columns, matrix->rows, matrix->count, matrix->room, matrix->entries};
    for (int64_t i = 0; i < matrix->count; i++) {
        const host_entry entry = matrix->entries[i];
        matrix->entries[i] = (host_entry){entry.column, entry.row,
                                          conjugate ? conj(entry.value) : entry.value, entry.slack};
    }
}

static bool precedes(const host_entry *a, const host_entry *b) {
    return a->row < b->row || (a->row == b->row && a->column < b->column);
}

/* By merging, since qsort need not be stable. */
static void sort_entries(host_entry *entries, int64_t count, host_entry *spare) {
    const int64_t half = count / 2;
    if (!half)
        return;
    sort_entries(entries, half, spare);
    sort_entries(entries + half, count - half, spare);
    if (!precedes(&entries[half], &entries[half - 1]))
        return;
    memcpy(spare, entries, (size_t)half * sizeof *spare);
    for (int64_t left = 0, right = half, to = 0; left < half; to++)
        entries[to] = right < count && precedes(&entries[right], &spare[left]) ? entries[right++]
                                                                               : spare[left++];
}

void matrix_sort(host_matrix *matrix) {
    host_entry *spare = allocate_zeroed(matrix->count / 2 * (int64_t)sizeof *spare);
    sort_entries(matrix->entries, matrix->count, spare);
    free(spare);
}

void matrix_sum_duplicates(host_matrix *matrix) {
    matrix_sort(matrix);
    host_entry *entries = matrix->entries;
    int64_t kept = 0;
    for (int64_t i = 0; i < matrix->count; i++) {
        if (!kept || precedes(&entries[kept - 1], &entries[i])) {
            entries[kept++] = entries[i];
            continue;
        }
        entries[kept - 1].value += entries[i].value;
        entries[kept - 1].slack += entries[i].slack;
    }
    matrix->count = kept;
}

bool require_same_matrix(const char *name, const host_matrix *found, const host_matrix *wanted) {
    for (int64_t i = 0; i < um_min(found->count, wanted->count); i++) {
        const host_entry *is = &found->entries[i], *should = &wanted->entries[i];
        if (is->row != should->row || is->column != should->column)
            return fail_because("entry %" PRId64 " of %s is at (%" PRId64 ", %" PRId64
                                "), not (%" PRId64 ", %" PRId64 ")",
                                i, name, is->row, is->column, should->row, should->column);
        if (!require_close(name, i, is->value, should->value, should->slack))
            return false;
    }
    return found->count == wanted->count || fail_because("%s has %" PRId64 " entries, not %" PRId64,
                                                         name, found->count, wanted->count);
}
