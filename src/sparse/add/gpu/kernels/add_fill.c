/* Fills in a tile of a sparse sum from the steps of its analysis. A typed file.
 *
 * Each thread first turns its run into notes in shared memory, one for each result and each row's
 * end. Then neighbouring threads take neighbouring notes, so that all reads and writes coalesce. */
#include "kernel/lanes.h"

#include "sparse/add/rule.h"
#include "sparse/add/steps.h"

/* A result's note has, in each half, the place in the tile of its entry of a or of b. */
enum { HALF = 16, ABSENT = 0xffff, BATCH = UM_NUMBER_BYTES == 16 ? 2 : 4 };

UM_INLINE uint32_t counts_of(uint32_t low, uint32_t high) {
    return (uint32_t)(um_count_bits(low) | um_count_bits(high) << HALF);
}

/* Rows' notes, which count the results before their ends, follow those of the results. Returns how
 * many there are of the results and, in the high half, of the rows. */
UM_INLINE uint32_t write_notes(uint32_t run, bool intersects, UM_LDS uint32_t *notes) {
    const uint32_t takes_a = um_add_takes_a(run), takes_b = um_add_takes_b(run);
    const uint32_t yields = um_add_yields(run, intersects), ends = um_add_ends_row(run);
    uint32_t totals;
    uint32_t places = um_block_prefix_sum(counts_of(takes_a, takes_b), UM_ADD_RUNS, notes, &totals);
    const uint32_t before =
        um_block_prefix_sum(counts_of(yields, ends), UM_ADD_RUNS, notes, &totals);
    uint32_t result = before & ABSENT, row = (totals & ABSENT) + (before >> HALF);
    UM_UNROLL
    for (int step = 0; step < UM_ADD_RUN; step++) {
        const uint32_t taken = (takes_a >> step & 1) | (takes_b >> step & 1) << HALF;
        if (yields >> step & 1)
            notes[result++] = places | ~(taken * ABSENT);
        if (ends >> step & 1)
            notes[row++] = result;
        places += taken;
    }
    um_barrier();
    return totals;
}

UM_KERNEL(UM_ADD_RUNS, 4)
UM_TYPED(um_add_fill_tiles)(UM_BUFFER(const int32_t, a_indices),
                            UM_BUFFER(const um_number, a_values),
                            UM_BUFFER(const int32_t, b_indices),
                            UM_BUFFER(const um_number, b_values), UM_BUFFER(const int64_t, cuts),
                            UM_BUFFER(const int64_t, offsets), UM_BUFFER(const uint32_t, runs),
                            UM_BUFFER(int32_t, pointers), UM_BUFFER(int32_t, indices),
                            UM_BUFFER(um_number, values), UM_ARGS(um_add_args)) {
    const um_add_args *args = UM_GIVEN_ARGS;
    UM_LDS uint32_t *notes = (UM_LDS uint32_t *)UM_GIVEN_SHARED;
    const um_add_cut cut = ((const UM_GLOBAL um_add_cut *)UM_AT(cuts))[um_block()];
    const int64_t offset = UM_AT(offsets)[um_block()];
    const uint32_t totals = write_notes(
        UM_AT(runs)[(int64_t)um_block() * UM_ADD_RUNS + um_thread()], args->intersects, notes);
    const int results = (int)(totals & ABSENT), rows = (int)(totals >> HALF);
    const bool reads_b = um_add_reads_b(args);

    for (int first = um_thread(); first < results; first += BATCH * UM_ADD_RUNS) {
        uint32_t note[BATCH];
        int64_t column[BATCH];
        um_number a[BATCH], b[BATCH];
        UM_UNROLL
        for (int i = 0; i < BATCH; i++) {
            note[i] = notes[um_min(first + i * UM_ADD_RUNS, results - 1)];
            const bool has_a = (note[i] & ABSENT) != ABSENT, has_b = note[i] >> HALF != ABSENT;
            const int64_t in_a = cut.a + (note[i] & ABSENT), in_b = cut.b + (note[i] >> HALF);
            column[i] = um_index_at(has_a ? UM_AT(a_indices) : UM_AT(b_indices), args->wide,
                                    has_a ? in_a : in_b);
            a[i] = has_a ? UM_AT(a_values)[in_a] : um_zero();
            b[i] = has_b && reads_b ? UM_AT(b_values)[in_b] : um_zero();
        }
        UM_UNROLL
        for (int i = 0; i < BATCH; i++) {
            const int at = first + i * UM_ADD_RUNS;
            if (at >= results)
                break;
            um_index_set(UM_AT(indices), args->wide_out, offset + at, column[i]);
            UM_AT(values)
            [offset + at] = um_add_value(args, (note[i] & ABSENT) != ABSENT, a[i],
                                         note[i] >> HALF != ABSENT, b[i]);
        }
    }
    for (int row = um_thread(); row < rows; row += UM_ADD_RUNS)
        um_index_set(UM_AT(pointers), args->wide_out, cut.row + row + 1,
                     offset + notes[results + row]);
    if (!um_block() && !um_thread())
        um_index_set(UM_AT(pointers), args->wide_out, 0, 0);
}
