/* Counts or fills each row in the way that suits it. Typed. */
#include "sparse/product/cpu/repeats.h"
#include "sparse/product/cpu/scattered.h"
#include "sparse/product/cpu/windows.h"
#include "sparse/product/restate.h"

/* How many steps over what is empty a product is worth: beside a sort, and beside a heap. */
enum { SORT_STEPS = 8, HEAP_STEPS = 64 };

UM_INLINE void copy_list(const um_spgemm_cpu *all, bool wide, int64_t entry, int64_t to) {
    const span list = list_of(all, wide, entry);
    const um_number factor = value_at(&all->a, entry);
    for (int64_t place = list.first; place < list.end; place++)
        store_entry(all, to++, column_at(all, wide, place),
                    um_plus(um_zero(), um_times(factor, value_at(&all->b, place))));
}

/* Returns the row's length, unless it fills. */
UM_INLINE int64_t add_row(const um_spgemm_cpu *all, um_spgemm_room *room, bool fills, bool wide,
                          int64_t index, void *argument) {
    const row_facts row = measure_row(all, fills, wide, index);
    const int64_t lists = row.entries.end - row.entries.first;
    if (!row.products || lists == 1) {
        if (fills && row.products)
            copy_list(all, wide, row.entries.first, row.place);
        return row.products;
    }
    const int64_t width = row.columns.end - row.columns.first;
    const int64_t windows = um_min((width - 1) / all->window + 1, row.products);
    const int64_t groups = um_min(width, windows * all->window) / GROUP_COLUMNS;
    const double steps = (double)groups + (double)(windows - 1) * (double)lists;
    const bool fits_sort = row.products <= all->most_products && width < UINT32_MAX;
    const bool is_scattered = windows > 1 || groups * SORT_STEPS > row.products;
    if (!room->is_cleared)
        clear_room(all, room, fills);
    room->is_cleared = true;
    if (!fills && is_scattered && width <= all->bitmap_columns)
        return count_in_bitmap(all, room->bitmap, wide, &row);
    if (fits_sort && is_scattered) {
        if (fills)
            fill_scattered(all, room, wide, &row);
        return fills ? 0 : count_scattered(all, room, wide, &row);
    }
    if (steps > (double)row.products * HEAP_STEPS) {
        UM_TYPED(um_spgemm_reference)(argument, 0, index, index + 1);
        return all->pointers[index];
    }
    const um_spgemm_room own = *room; /* which no store can change */
    return add_in_windows(all, &own, fills, wide, &row);
}

/* No store can change a copy, so its members stay in registers. */
UM_INLINE um_spgemm_cpu own_copy(const um_spgemm_cpu *shared, int64_t end) {
    um_spgemm_cpu all = *shared;
    all.entries_end = um_index_at(all.a.pointers, all.wide, end);
    return all;
}

UM_INLINE void fill_rows(void *argument, int32_t worker, bool wide, int64_t first, int64_t end) {
    const um_spgemm_cpu all = own_copy(argument, end);
    um_spgemm_room *room = &all.rooms[worker];
    bool has_places = false;
    for (int64_t row = first; row < end; row++) {
        if (has_places && all.repeats[row]) {
            row += repeat_rows(&all, room->places, wide, row, end) - 1;
            continue;
        }
        add_row(&all, room, true, wide, row, argument);
        has_places = row + 2 < end && all.repeats[row + 1] && all.repeats[row + 2] &&
                     find_places(&all, room->places, wide, row);
    }
}

void UM_TYPED(um_spgemm_fill)(void *argument, int32_t worker, int64_t first, int64_t end) {
    if (((const um_spgemm_cpu *)argument)->wide)
        fill_rows(argument, worker, true, first, end);
    else
        fill_rows(argument, worker, false, first, end);
}

#if UM_NUMBER_BYTES == 4
UM_INLINE bool lists_repeat(const um_spgemm_cpu *all, bool wide, int64_t row) {
    const span entries = row_span(&all->a, wide, row);
    for (int64_t entry = entries.first; entry < entries.end; entry++)
        if (!all->b_repeats[um_index_at(all->a.indices, wide, entry)])
            return false;
    return true;
}

UM_INLINE void count_rows(void *argument, int32_t worker, bool wide, int64_t first, int64_t end) {
    const um_spgemm_cpu all = own_copy(argument, end);
    for (int64_t row = first, length = 0; row < end; row++) {
        const bool repeats =
            (all.squares ? all.b_repeats[row] : um_row_repeats(&all.a, wide, row)) &&
            lists_repeat(&all, wide, row);
        if (!repeats || row == first)
            length = add_row(&all, &all.rooms[worker], false, wide, row, argument);
        all.pointers[row] = length;
        all.repeats[row] = repeats;
    }
}

void um_spgemm_count(void *argument, int32_t worker, int64_t first, int64_t end) {
    if (((const um_spgemm_cpu *)argument)->wide)
        count_rows(argument, worker, true, first, end);
    else
        count_rows(argument, worker, false, first, end);
}
#endif

void UM_TYPED(um_spgemm_restate)(void *argument, int32_t worker, int64_t first, int64_t end) {
    const um_restate_cpu *given = argument;
    const um_restating all = {.pointers = um_buffer_pointer(given->top->pointers),
                              .indices = um_buffer_pointer(given->top->indices),
                              .values = um_buffer_pointer(given->top->values),
                              .below_pointers = um_buffer_pointer(given->below->pointers),
                              .below_indices = um_buffer_pointer(given->below->indices),
                              .below_values = um_buffer_pointer(given->below->values),
                              .to_pointers = um_buffer_pointer(given->to->pointers),
                              .to_indices = um_buffer_pointer(given->to->indices),
                              .to_values = um_buffer_pointer(given->to->values)};
    um_restate(given->args, &all, first, end);
}
