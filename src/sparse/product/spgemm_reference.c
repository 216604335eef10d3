/* The answer: each row merges its lists through a heap, which orders them by their next column and
 * then by their place in a's row. Typed. */
#include "sparse/number.h"
#include "sparse/product/cpu/kernels.h"

/* Where the list of an entry of a starts, or with `past` 1, ends. */
static int64_t list_bound(const um_spgemm_cpu *all, int64_t entry, int past) {
    return um_index_at(all->b.pointers, all->wide,
                       um_index_at(all->a.indices, all->wide, entry) + past);
}

static int64_t next_column(const um_spgemm_cpu *all, int64_t entry) {
    return um_index_at(all->b.indices, all->wide, all->cursors[entry]);
}

static bool precedes(const um_spgemm_cpu *all, int64_t entry, int64_t other) {
    const int64_t ahead = next_column(all, other) - next_column(all, entry);
    return ahead ? ahead > 0 : entry < other;
}

static void sift_down(const um_spgemm_cpu *all, int64_t *heap, int64_t size, int64_t place) {
    const int64_t entry = heap[place];
    for (int64_t child; (child = 2 * place + 1) < size; place = child) {
        child += child + 1 < size && precedes(all, heap[child + 1], heap[child]);
        if (precedes(all, entry, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = entry;
}

static void merge_row(const um_spgemm_cpu *all, int64_t row) {
    const um_number *a_values = all->a.values, *b_values = all->b.values;
    um_number *sums = all->out_values;
    const int64_t first = um_index_at(all->a.pointers, all->wide, row);
    int64_t *heap = all->heap + first, size = 0;
    for (int64_t entry = first; entry < um_index_at(all->a.pointers, all->wide, row + 1); entry++) {
        all->cursors[entry] = list_bound(all, entry, 0);
        if (all->cursors[entry] < list_bound(all, entry, 1))
            heap[size++] = entry;
    }
    for (int64_t place = size / 2; place-- > 0;)
        sift_down(all, heap, size, place);

    int64_t length = 0;
    for (int64_t last_column = -1; size;) {
        const int64_t entry = heap[0], column = next_column(all, entry);
        length += column != last_column;
        if (all->fills) {
            const int64_t place = all->pointers[row] + length - 1;
            um_index_set(all->out_indices, all->out_wide, place, column);
            sums[place] = um_plus(column == last_column ? sums[place] : um_zero(),
                                  um_times(a_values[entry], b_values[all->cursors[entry]]));
        }
        last_column = column;
        if (++all->cursors[entry] == list_bound(all, entry, 1))
            heap[0] = heap[--size];
        sift_down(all, heap, size, 0);
    }
    if (!all->fills) {
        all->pointers[row] = length;
        all->repeats[row] = false;
    }
}

void UM_TYPED(um_spgemm_reference)(void *argument, int32_t worker, int64_t first, int64_t end) {
    for (int64_t row = first; row < end; row++)
        merge_row(argument, row);
}
