/* A block walks a piece of a long row, a stretch of columns at a time. Typed.
 *
 * It sorts the products of a stretch at once if they fit, and otherwise halves the stretch. One as
 * narrow as the window takes any number: a first pass marks its columns in a bitmap, and a second
 * sorts a roomful at a time and adds each run to the sum in `out`. */
#include "sparse/product/gpu/kernels/stretch.h"

#define WIDEST_STRETCH ((int64_t)1 << 32)

UM_INLINE uint32_t marked_groups(const stretch *now) {
    return now->pass == MARKING ? now->last_key / UM_WINDOW_GROUP + 1 : 0;
}

UM_INLINE void start_pass(UM_LDS piece_shared *shared, const stretch *now) {
    um_barrier();
    for (uint32_t four = um_thread(); four < marked_groups(now) * GROUP_FOURS; four += THREADS)
        clear_four(&shared->window[four]);
    clear_lists(&shared->sort);
    if (um_thread() == 0)
        shared->next_column = NO_COLUMN;
    um_global_barrier();
}

/* Returns how many columns are marked. */
UM_INLINE uint32_t rank_window(UM_LDS piece_shared *shared, const stretch *now) {
    const uint32_t groups = marked_groups(now);
    uint32_t length = 0, first = 0;
    do {
        const uint32_t group = first + um_thread();
        uint32_t count = 0, total;
        for (int i = 0; i < GROUP_FOURS && group < groups; i++)
            count += bits_of_four(shared->window[group * GROUP_FOURS + i]);
        const uint32_t before = um_block_prefix_sum(count, THREADS, shared->sort.scratch, &total);
        if (group < groups)
            shared->group_ranks[group] = length + before;
        length += total;
        first += THREADS;
    } while (first < groups);
    return length;
}

UM_INLINE void walk_piece(const spgemm *all, UM_LDS piece_shared *shared, bool fills) {
    UM_GLOBAL um_piece *piece = piece_numbered(all, um_block());
    stretch now;
    now.entries = entries_of(all, piece->row);
    now.first = piece->first;
    now.place = fills ? out_pointers(all)[piece->row] + piece->place : 0;
    now.length = 0;
    now.starts_row = !piece->part;
    now.pass = piece->traits & UM_PIECE_IS_CROWDED ? MARKING : AT_ONCE;
    int64_t width = now.pass == MARKING ? WINDOW : WIDEST_STRETCH;
    while (now.first < piece->end) {
        width = um_min64(width, piece->end - now.first);
        now.last_key = (uint32_t)(width - 1);
        now.ends_row = piece->traits & UM_PIECE_IS_LAST && now.first + width == piece->end;
        start_pass(shared, &now);
        const uint32_t count = pass_over_lists(all, shared, &now, fills);
        if (now.pass == MARKING || !UM_COPIES_BARRIERS)
            now.length += rank_window(shared, &now);
        if (now.pass == AT_ONCE && count > ROOM) {
            width = larger64(width / 2, WINDOW);
            now.pass = width == WINDOW ? MARKING : AT_ONCE;
        } else if (now.pass == MARKING && fills && count) {
            for (uint32_t i = um_thread(); i < now.length; i += THREADS)
                all->out_values[now.place + i] = um_zero();
            now.pass = ADDING;
        } else {
            const int64_t next = (int64_t)shared->next_column << COARSE_BITS;
            now.first = larger64(now.first + width, all->args.batch_products ? 0 : next);
            now.place += now.length;
            now.length = 0;
            now.starts_row = false;
            now.pass = count > ROOM ? MARKING : AT_ONCE;
            width = count < ROOM / 2 ? um_min64(2 * width, WIDEST_STRETCH) : width;
        }
    }
    if (!fills && um_thread() == 0)
        piece->place = now.place;
}

UM_KERNEL(THREADS, UM_NUMBER_BYTES == 4 ? 2 : 1)
UM_TYPED(um_spgemm_fill_pieces)(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    walk_piece(&given, (UM_LDS piece_shared *)UM_GIVEN_SHARED, true);
}

#if HAS_COUNTS
UM_KERNEL(THREADS, 2) um_spgemm_count_pieces(SPGEMM_PARAMETERS) {
    const spgemm given = GIVEN_SPGEMM;
    walk_piece(&given, (UM_LDS piece_shared *)UM_GIVEN_SHARED, false);
}
#endif
