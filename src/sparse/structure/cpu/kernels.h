#ifndef UM_SPARSE_STRUCTURE_CPU_KERNELS_H
#define UM_SPARSE_STRUCTURE_CPU_KERNELS_H

#include "core/threads.h"
#include "sparse/structure/entries.h"
#include "sparse/structure/fields.h"

/* The least entries that are worth a thread. */
enum { UM_ENTRIES_PER_THREAD = 1 << 15 };
enum { UM_RANGE_ITEMS = 4096 };

typedef void um_value_steps(const um_step_args *args, const um_step_arrays *arrays, int64_t first,
                            int64_t end);
um_value_steps UM_EACH_TYPED(um_cpu_value_steps);

int64_t um_cpu_pass_bytes(const um_job *job, const um_pass *pass);
um_status um_cpu_pass(const um_job *job, const um_pass *pass, um_buffer scratch);
void um_cpu_sort_lines(const um_job *job, const um_entries *entries, const um_entries *spare);

UM_INLINE void um_run_ranges(const um_job *job, int64_t items, um_range_task task, void *argument) {
    um_parallel_ranges(job->call, um_threads_for(job->call, items, UM_ENTRIES_PER_THREAD), items,
                       UM_RANGE_ITEMS, task, argument);
}

/* Widths, not addresses, say which arrays are absent. */
UM_INLINE void *um_address_of(um_buffer buffer) {
    return (void *)((uintptr_t)buffer.base + (uintptr_t)buffer.offset_bytes);
}

UM_INLINE um_array um_array_of(um_field field) {
    return (um_array){um_address_of(field.at), field.bytes};
}

UM_INLINE um_list um_list_at(const um_buffer *buffers, um_widths widths) {
    return um_list_of(um_address_of(buffers[0]), um_address_of(buffers[1]),
                      um_address_of(buffers[2]), um_address_of(buffers[3]), widths);
}

/* Where part `part` of so many equal ones starts. */
UM_INLINE int64_t um_part_start(int64_t count, int32_t parts, int32_t part) {
    return um_min(um_ceil_div(count, parts) * part, count);
}

/* Follows ascending entries through their lines. It starts as {-1, 0}. */
typedef struct {
    int64_t line, end; /* the line's last pointer */
} um_cursor;

/* The line of an entry, or -1 past the last pointer. Many empty lines cost their logarithm. */
UM_INLINE int64_t um_cursor_line(um_cursor *cursor, um_array pointers, int64_t line_count,
                                 int64_t entry) {
    if (entry < cursor->end)
        return cursor->line;
    if (cursor->line + 2 <= line_count && entry < um_get(pointers, cursor->line + 2)) {
        cursor->end = um_get(pointers, cursor->line + 2);
        cursor->line++;
    } else {
        int64_t next = cursor->line + 2, reach = 1;
        for (; next + reach <= line_count + 1 && um_get(pointers, next + reach - 1) <= entry;
             reach *= 2)
            next += reach;
        next = um_first_above(pointers, next, um_min(next + reach - 1, line_count + 1), entry);
        *cursor = next > line_count ? (um_cursor){-1, UM_NOWHERE}
                                    : (um_cursor){next - 1, um_get(pointers, next)};
    }
    return cursor->line;
}

#endif
