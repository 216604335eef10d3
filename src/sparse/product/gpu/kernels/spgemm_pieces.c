/* A block walks a piece of a long row, a stretch of columns at a time. Typed.
 *
 * It sorts the products of a stretch at once if they fit, and otherwise halves the stretch. One as
 * narrow as the window takes any number: a first pass marks its columns in a bitmap, and a second
 * sorts a roomful at a time and adds each run to the sum in `out`. */
#include "sparse/product/gpu/kernels/spgemm.h"

enum { THREADS = UM_PIECE_THREADS(UM_TARGET), WINDOW = UM_PIECE_WINDOW(UM_TARGET) };

#include "sparse/product/gpu/kernels/sort.h"

enum { AT_ONCE, MARKING, ADDING };
enum { GROUP_FOURS = UM_WINDOW_GROUP / 128, COARSE_BITS = 16 };

#define WIDEST_STRETCH ((int64_t)1 << 32)

typedef struct {
    sort_shared sort;
    um_u32x4 window[WINDOW / 128];
    uint32_t group_ranks[WINDOW / UM_WINDOW_GROUP];
    uint32_t next_column; /* past the widest stretch, less its COARSE_BITS */
} piece_shared;

CHECK_SHARED(piece_shared, UM_PIECE_BYTES(UM_TARGET, UM_NUMBER_BYTES));

typedef struct {
    um_span entries;
    int64_t first, place;
    uint32_t last_key, length;
    bool starts_row, ends_row;
    int pass;
} stretch;

/* The parts of a thread's lists that lie in the stretch. All its searches run side by side. */
UM_INLINE void find_parts(const spgemm *all, UM_LDS piece_shared *shared, const stretch *now,
                          uint32_t entry, um_span *parts) {
    um_span searches[2 * UM_THREAD_LISTS];
    uint32_t ends[UM_THREAD_LISTS];
    UM_UNROLL
    for (int i = 0; i < UM_THREAD_LISTS; i++) {
        const um_span list = list_of(all, entry + i, now->entries.end);
        const um_span lower = {list.first, now->starts_row ? list.first : list.end};
        const um_span upper = {now->ends_row ? list.end : list.first, list.end};
        searches[2 * i] = lower;
        searches[2 * i + 1] = upper;
        ends[i] = list.end;
    }
    for (bool goes_on = true; goes_on;) {
        int64_t columns[2 * UM_THREAD_LISTS];
        UM_UNROLL
        for (int i = 0; i < 2 * UM_THREAD_LISTS; i++) {
            const uint32_t left = searches[i].end - searches[i].first;
            columns[i] = left ? whole_column(all, searches[i].first + left / 2) : 0;
        }
        goes_on = false;
        UM_UNROLL
        for (int i = 0; i < 2 * UM_THREAD_LISTS; i++) {
            const uint32_t left = searches[i].end - searches[i].first;
            if (left && columns[i] < now->first + (i % 2 ? (int64_t)now->last_key + 1 : 0))
                searches[i].first += left / 2 + 1;
            else
                searches[i].end = searches[i].first + left / 2;
            goes_on |= searches[i].first < searches[i].end;
        }
    }
    UM_UNROLL
    for (int i = 0; i < UM_THREAD_LISTS; i++) {
        parts[i].first = searches[2 * i].first;
        parts[i].end = searches[2 * i + 1].first;
        if (!all->args.batch_products && parts[i].end < ends[i])
            um_shared_atomic_min(&shared->next_column,
                                 (uint32_t)(whole_column(all, parts[i].end) >> COARSE_BITS));
    }
}

UM_INLINE uint32_t rank_in_window(const UM_LDS piece_shared *shared, uint32_t key) {
    uint32_t rank = shared->group_ranks[key / UM_WINDOW_GROUP];
    for (uint32_t four = key / UM_WINDOW_GROUP * GROUP_FOURS; four < key / 128; four++)
        rank += bits_of_four(shared->window[four]);
    const um_u32x4 words = shared->window[key / 128];
    UM_UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t word = key / 32 % 4;
        rank += um_count_bits(words.at[i] & (i < word ? ~0u : i > word ? 0 : (1u << key % 32) - 1));
    }
    return rank;
}

/* It loads all the sums so far before it stores any, so that the loads overlap. */
UM_INLINE void store_sums(const spgemm *all, const UM_LDS piece_shared *shared, const stretch *now,
                          products *own) {
    const UM_LDS sort_shared *sort = &shared->sort;
    const bool adds = now->pass == ADDING;
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        const uint32_t slot = um_thread() + i * THREADS;
        own->ranks[i] = NO_COLUMN;
        if (starts_sum(sort, own, slot))
            own->ranks[i] =
                adds ? rank_in_window(shared, sort->as.sorted.keys[slot]) : sort->ranks[slot];
    }
    UM_UNROLL
    for (int i = 0; i < OWN; i++)
        own->terms[i] = adds && own->ranks[i] != NO_COLUMN
                            ? all->out_values[now->place + own->ranks[i]]
                            : um_zero();
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        const uint32_t slot = um_thread() + i * THREADS;
        if (own->ranks[i] != NO_COLUMN)
            store_entry(all, now->place + own->ranks[i], now->first + sort->as.sorted.keys[slot],
                        add_terms(sort, slot, own->terms[i]));
    }
}

/* Uses the lists that are staged, and clears them. */
UM_INLINE void use_products(const spgemm *all, UM_LDS piece_shared *shared, stretch *now,
                            uint32_t count, bool fills) {
    products own;
    own.count = count;
    um_barrier();
    const uint32_t first_tag = list_at(&shared->sort, 0).tag;
    const uint32_t last_tag = list_at(&shared->sort, count - 1).tag - first_tag;
    load_products(all, &shared->sort, 0, ~0u, &own, fills);
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        own.keys[i] -= (uint32_t)now->first;
        own.tags[i] = last_tag < ROOM ? own.tags[i] - first_tag : slot_of(&own, i);
        own.ranks[i] = 0;
    }
    um_barrier();
    clear_lists(&shared->sort);
    if (now->pass == MARKING) {
        UM_UNROLL
        for (int i = 0; i < OWN; i++) {
            UM_LDS uint32_t *word = (UM_LDS uint32_t *)shared->window + own.keys[i] / 32;
            if (!(*word >> own.keys[i] % 32 & 1))
                um_shared_atomic_or(word, 1u << own.keys[i] % 32);
        }
    }
    if (now->pass != MARKING || !UM_COPIES_BARRIERS) { /* a barrier under a branch is copied */
        ranking ranked = {1, {0, 0}, 0};
        rank_by_keys(&shared->sort, &own, now->last_key, &ranked);
        now->length = now->pass == AT_ONCE ? ranked.distinct : now->length;
        if (fills)
            finish_sort(&shared->sort, &own, bits_in(um_min_u32(last_tag, ROOM - 1)), ranked);
        if (fills && now->pass != MARKING)
            store_sums(all, shared, now, &own);
    }
    um_global_barrier();
}

/* How far a pass has come. */
typedef struct {
    uint32_t entry; /* the first of the block's lists in hand */
    uint32_t done;  /* of their products */
    bool is_full;   /* the room, so that some of those wait */
    um_span parts[UM_THREAD_LISTS];
} progress;

/* Returns how many products it has staged. */
UM_INLINE uint32_t stage_roomful(const spgemm *all, UM_LDS piece_shared *shared, const stretch *now,
                                 progress *at) {
    uint32_t staged = 0;
    do {
        const uint32_t entry = at->entry + UM_THREAD_LISTS * um_thread();
        if (!at->is_full)
            find_parts(all, shared, now, entry, at->parts);
        uint32_t own = 0, found;
        UM_UNROLL
        for (int i = 0; i < UM_THREAD_LISTS; i++)
            own += at->parts[i].end - at->parts[i].first;
        uint32_t start = um_block_prefix_sum(own, THREADS, shared->sort.scratch, &found);
        const uint32_t end = at->done + um_min_u32(found - at->done, ROOM - staged);
        UM_UNROLL
        for (int i = 0; i < UM_THREAD_LISTS; i++) {
            const um_span part = at->parts[i];
            const uint32_t from = larger(start, at->done), next = start + part.end - part.first;
            const um_span slots = {staged + from - at->done,
                                   staged + larger(from, um_min_u32(next, end)) - at->done};
            stage_list(&shared->sort, slots, part.first + from - start, entry + i);
            start = next;
        }
        staged += end - at->done;
        at->is_full = end < found;
        at->done = at->is_full ? end : 0;
        at->entry += at->is_full ? 0 : UM_THREAD_LISTS * THREADS;
    } while (!at->is_full && at->entry < now->entries.end);
    return staged;
}

/* Returns the count of products. AT_ONCE it gives up when they are too many, and writes nothing. */
UM_INLINE uint32_t pass_over_lists(const spgemm *all, UM_LDS piece_shared *shared, stretch *now,
                                   bool fills) {
    progress at = {now->entries.first, 0, false, {{0, 0}}};
    uint32_t count = 0;
    do {
        const uint32_t staged = stage_roomful(all, shared, now, &at);
        count += staged;
        if (!staged || (at.is_full && now->pass == AT_ONCE))
            return count + at.is_full;
        use_products(all, shared, now, staged, fills);
    } while (at.is_full);
    return count;
}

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
