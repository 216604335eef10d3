/* One pass of a block over the products that a long row has in a stretch of columns. Typed. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_STRETCH_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_STRETCH_H

#include "sparse/product/gpu/kernels/spgemm.h"

enum { THREADS = UM_PIECE_THREADS(UM_TARGET), WINDOW = UM_PIECE_WINDOW(UM_TARGET) };

#include "sparse/product/gpu/kernels/sort.h"

enum { AT_ONCE, MARKING, ADDING };
enum { GROUP_FOURS = UM_WINDOW_GROUP / 128, COARSE_BITS = 16 };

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

#endif
