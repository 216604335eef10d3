/* Counts or fills each row in the way that suits it. A row that repeats the one before it needs no
 * sorting: its products go to the same places. Typed. */
#include "sparse/product/cpu/scattered.h"
#include "sparse/product/cpu/windows.h"

/* How many steps over what is empty a product is worth: beside a sort, and beside a heap. */
enum { SORT_STEPS = 2, HEAP_STEPS = 64 };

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
    if (fits_sort && (windows > 1 || groups * SORT_STEPS > row.products)) {
        if (fills)
            fill_scattered(all, room, wide, &row);
        return fills ? 0 : count_scattered(all, room, wide, &row);
    }
    if (steps > (double)row.products * HEAP_STEPS) {
        UM_TYPED(um_spgemm_reference)(argument, 0, index, index + 1);
        return all->pointers[index];
    }
    if (!room->is_cleared)
        clear_room(all, room, fills);
    room->is_cleared = true;
    const um_spgemm_room own = *room; /* which no store can change */
    return add_in_windows(all, &own, fills, wide, &row);
}

/* Finds each product's place in a row that is filled, unless they are too many. */
UM_INLINE bool find_places(const um_spgemm_cpu *all, uint16_t *places, bool wide, int64_t row) {
    const span entries = row_span(&all->a, wide, row);
    const int64_t start = all->pointers[row], end = all->pointers[row + 1];
    if (measure_row(all, false, wide, row).products > all->most_products)
        return false;
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        for (int64_t place = list.first, found = start; place < list.end; place++, found++) {
            const int64_t column = column_at(all, wide, place);
            if (um_index_at(all->out_indices, all->out_wide, found) != column)
                found = um_index_search(all->out_indices, all->out_wide, found, end, column);
            *places++ = (uint16_t)(found - start);
        }
    }
    return true;
}

UM_INLINE void repeat_columns(int32_t *indices, bool wide, int64_t start, int64_t length) {
    for (int64_t place = start; place < start + length; place++)
        um_index_set(indices, wide, place, um_index_at(indices, wide, place - length) + 1);
}

UM_INLINE void repeat_row(const um_spgemm_cpu *all, const uint16_t *places, bool wide,
                          int64_t row) {
    const int64_t start = all->pointers[row], length = all->pointers[row + 1] - start;
    if (all->out_wide)
        repeat_columns(all->out_indices, true, start, length);
    else
        repeat_columns(all->out_indices, false, start, length);
    um_number *sums = (um_number *)all->out_values + start;
    memset(sums, 0, (size_t)length * sizeof *sums);
    const span entries = row_span(&all->a, wide, row);
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        const int64_t count = list.end - list.first;
        const um_number factor = value_at(&all->a, entry);
        const um_number *values = (const um_number *)all->b.values + list.first;
        if (count >= LONG_RUN && places[count - 1] - places[0] == count - 1)
            add_run(sums + places[0], factor, values, count);
        else
            for (int64_t i = 0; i < count; i++)
                sums[places[i]] = um_plus(sums[places[i]], um_times(factor, values[i]));
        places += count;
    }
}

UM_INLINE void fill_rows(void *argument, int32_t worker, bool wide, int64_t first, int64_t end) {
    const um_spgemm_cpu all = *(const um_spgemm_cpu *)argument;
    um_spgemm_room *room = &all.rooms[worker];
    bool has_places = false;
    for (int64_t row = first; row < end; row++) {
        if (has_places && all.repeats[row]) {
            repeat_row(&all, room->places, wide, row);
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
    const um_spgemm_cpu all = *(const um_spgemm_cpu *)argument;
    for (int64_t row = first, length = 0; row < end; row++) {
        const bool repeats = um_row_repeats(&all.a, wide, row) && lists_repeat(&all, wide, row);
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
