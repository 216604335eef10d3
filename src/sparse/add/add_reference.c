/* The right answer of sparse addition. A typed file. */
#include "sparse/add/job.h"
#include "sparse/add/rule.h"

static int64_t index_in(const um_add_merge *merge, um_buffer array, int64_t i) {
    return um_index_at(um_buffer_pointer(array), merge->args.wide, i);
}

/* Past every column once the row has ended. */
static int64_t next_column(const um_add_merge *merge, const um_rows *side, int64_t row, int64_t i) {
    return i < index_in(merge, side->pointers, row + 1) ? index_in(merge, side->indices, i)
                                                        : INT64_MAX;
}

um_status UM_TYPED(um_add_reference)(const um_add_merge *merge) {
    const um_add_args *args = &merge->args;
    const um_matrix *out = &merge->job->out;
    const um_number *a = um_buffer_pointer(merge->a.values),
                    *b = um_buffer_pointer(merge->b.values);
    um_number *values = um_buffer_pointer(out->values);
    um_index_set(um_buffer_pointer(out->outer), args->wide_out, 0, 0);
    for (int64_t row = 0, i = 0, j = 0, count = 0; row < args->rows;) {
        const int64_t in_a = next_column(merge, &merge->a, row, i);
        const int64_t in_b = next_column(merge, &merge->b, row, j), column = um_min(in_a, in_b);
        if (column == INT64_MAX) {
            um_index_set(um_buffer_pointer(out->outer), args->wide_out, ++row, count);
            continue;
        }
        const bool has_a = in_a == column, has_b = in_b == column;
        if ((!args->intersects || in_a == in_b) && count < out->entries) {
            um_index_set(um_buffer_pointer(out->inner), args->wide_out, count, column);
            values[count++] = um_add_value(args, has_a, has_a ? a[i] : um_zero(), has_b,
                                           has_b && um_add_reads_b(args) ? b[j] : um_zero());
        }
        i += has_a;
        j += has_b;
    }
    return UM_OK;
}
