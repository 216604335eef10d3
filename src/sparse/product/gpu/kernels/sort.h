/* A block of THREADS, which the including file defines, sorts up to ROOM products. Typed.
 *
 * The products stay in registers, and each has a *rank* among the distinct beginnings of the keys.
 * A round appends the next digit to each rank, sets that bit in a bitmap, and counts the bits
 * before it. The cost does not depend on how keys are spread, the fewer the ranks the longer the
 * digit, and it stops once all ranks differ. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_SORT_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_SORT_H

#include "sparse/product/gpu/kernels/spgemm.h"

enum { OWN = UM_THREAD_PRODUCTS(UM_TARGET, UM_NUMBER_BYTES), ROOM = OWN * THREADS, RANK_BITS = 12 };
enum { RUN = 8 }; /* terms of a long sum that are loaded at once */

typedef struct __attribute__((aligned(8))) {
    uint32_t shift; /* from a slot to its place in b */
    uint32_t tag;   /* the caller's; its low bits tell the entry of a */
} staged_list;

typedef struct {
    union {
        staged_list lists[ROOM]; /* at the slot where each starts, and at every 32nd */
        um_u32x4 bitmaps[2][ROOM / 4];
        struct {
            um_number terms[ROOM];
            uint32_t keys[ROOM];
        } sorted;
    } as;
    uint16_t
        ranks[ROOM + RUN]; /* of each word of a bitmap; at last, of each sorted product's key */
    uint32_t list_starts[ROOM / 32];
    uint32_t scratch[THREADS];
} sort_shared;

/* A thread's share. Those past the count repeat others, and so need no branches. */
typedef struct {
    uint32_t count; /* the block's, and not 0 */
    uint32_t keys[OWN], ranks[OWN];
    uint32_t tags[OWN]; /* at last, above the rank by keys alone */
    um_number terms[OWN];
} products;

UM_INLINE int bits_in(uint32_t value) { return 32 - um_leading_zeros(value); }

UM_INLINE uint32_t slot_of(const products *own, int i) {
    const uint32_t slot = um_thread() + i * THREADS, wrap = (1u << bits_in(own->count / 2)) - 1;
    return slot < own->count ? slot : slot & wrap;
}

/* A barrier must part each of these three from the next. */
UM_INLINE void clear_lists(UM_LDS sort_shared *shared) {
    if (um_thread() < ROOM / 32)
        shared->list_starts[um_thread()] = 1;
}

UM_INLINE void stage_list(UM_LDS sort_shared *shared, um_span slots, uint32_t place, uint32_t tag) {
    const staged_list list = {place - slots.first, tag};
    if (slots.first < slots.end)
        um_shared_atomic_or(&shared->list_starts[slots.first / 32], 1u << slots.first % 32);
    for (uint32_t slot = slots.first; slot < slots.end; slot = (slot | 31) + 1)
        shared->as.lists[slot] = list;
}

UM_INLINE staged_list list_at(const UM_LDS sort_shared *shared, uint32_t slot) {
    const uint32_t starts = shared->list_starts[slot / 32] << (31 - slot % 32);
    return shared->as.lists[slot - um_leading_zeros(starts)];
}

/* Keys are the columns' low words. */
UM_INLINE void load_products(const spgemm *all, const UM_LDS sort_shared *shared,
                             uint32_t first_entry, uint32_t entry_mask, products *own, bool fills) {
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        const uint32_t slot = slot_of(own, i);
        const staged_list list = list_at(shared, slot);
        own->tags[i] = list.tag;
        own->keys[i] = low_word(all, all->b_indices, slot + list.shift);
        if (fills)
            own->terms[i] = um_times(all->a_values[first_entry + (list.tag & entry_mask)],
                                     all->b_values[slot + list.shift]);
    }
}

UM_INLINE uint32_t bits_of_four(um_u32x4 words) {
    return um_count_bits(words.at[0]) + um_count_bits(words.at[1]) + um_count_bits(words.at[2]) +
           um_count_bits(words.at[3]);
}

UM_INLINE void clear_four(UM_LDS um_u32x4 *words) {
    words->at[0] = words->at[1] = words->at[2] = words->at[3] = 0;
}

UM_INLINE void clear_bitmap(UM_LDS sort_shared *shared, int which) {
    UM_UNROLL
    for (int i = 0; i < OWN / 4; i++)
        clear_four(&shared->as.bitmaps[which][um_thread() + i * THREADS]);
}

/* Gives each word the count of bits before it, and returns that of all. */
UM_INLINE uint32_t rank_words(UM_LDS sort_shared *shared, int which) {
    uint32_t pairs[OWN / 2], count = 0, total;
    UM_UNROLL
    for (int i = 0; i < OWN / 4; i++) {
        const um_u32x4 words = shared->as.bitmaps[which][um_thread() * (OWN / 4) + i];
        UM_UNROLL
        for (int j = 0; j < 2; j++) {
            const uint32_t middle = count + um_count_bits(words.at[2 * j]);
            pairs[2 * i + j] = count | middle << 16;
            count = middle + um_count_bits(words.at[2 * j + 1]);
        }
    }
    const uint32_t before = um_block_prefix_sum(count, THREADS, shared->scratch, &total) * 0x10001;
    UM_UNROLL
    for (int i = 0; i < OWN / 4; i++) {
        const um_u32x2 four = {{pairs[2 * i] + before, pairs[2 * i + 1] + before}};
        ((UM_LDS um_u32x2 *)shared->ranks)[um_thread() * (OWN / 4) + i] = four;
    }
    if (um_thread() == 0)
        shared->ranks[ROOM] = (uint16_t)total;
    return total;
}

typedef struct {
    uint32_t distinct;  /* ranks */
    uint32_t bounds[2]; /* ranks that follow the first of what they ranked */
    int bitmap;         /* the one that is clear */
} ranking;

/* Refines the ranks by bits [lowest, lowest + bits) of `digits`. */
UM_INLINE void refine(UM_LDS sort_shared *shared, products *own, const uint32_t *digits, int lowest,
                      int bits, ranking *now) {
    do {
        const int room = bits_in(32 * ROOM - 1) - bits_in(now->distinct - 1);
        const int taken = um_min(bits > 5 ? bits : 5, room), used = 32 - lowest - bits;
        UM_LDS uint32_t *bitmap = (UM_LDS uint32_t *)shared->as.bitmaps[now->bitmap];
        UM_UNROLL
        for (int i = 0; i < OWN; i++) {
            const uint64_t both = (uint64_t)own->ranks[i] << 32 | digits[i] << used;
            own->ranks[i] = (uint32_t)(both << (taken & 31) >> 32);
            um_shared_atomic_or(&bitmap[own->ranks[i] / 32], 1u << own->ranks[i] % 32);
        }
        um_barrier();
        now->distinct = rank_words(shared, now->bitmap);
        now->bitmap ^= 1;
        clear_bitmap(shared, now->bitmap);
        um_barrier();
        UM_UNROLL
        for (int i = 0; i < OWN; i++) {
            const uint32_t word = own->ranks[i] / 32, below = ~(~0u << own->ranks[i] % 32);
            own->ranks[i] = shared->ranks[word] + um_count_bits(bitmap[word] & below);
        }
        UM_UNROLL
        for (int i = 0; i < 2; i++)
            now->bounds[i] = shared->ranks[now->bounds[i] << (taken - 5)];
        bits -= taken;
    } while (bits > 0 && now->distinct < own->count);
}

/* Refines ranks below now->distinct by keys up to last_key. A barrier must come between
 * load_products and this. */
UM_INLINE void rank_by_keys(UM_LDS sort_shared *shared, products *own, uint32_t last_key,
                            ranking *now) {
    clear_bitmap(shared, now->bitmap);
    um_barrier();
    refine(shared, own, own->keys, 0, bits_in(last_key | 1), now);
}

/* Ranks equal keys by the low tag_bits, at most 20, of their tags, and lays all out in order. */
UM_INLINE void finish_sort(UM_LDS sort_shared *shared, products *own, int tag_bits, ranking now) {
    UM_UNROLL
    for (int i = 0; i < OWN; i++)
        own->tags[i] = own->tags[i] << RANK_BITS | own->ranks[i];
    if (now.distinct < own->count || !UM_COPIES_BARRIERS) /* a barrier under a branch is copied */
        refine(shared, own, own->tags, RANK_BITS, tag_bits, &now);
    um_barrier();
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        shared->as.sorted.terms[own->ranks[i]] = own->terms[i];
        shared->as.sorted.keys[own->ranks[i]] = own->keys[i];
        shared->ranks[own->ranks[i]] = own->tags[i] % (1 << RANK_BITS);
    }
    if (um_thread() < RUN)
        shared->ranks[own->count + um_thread()] = 0xffff;
    um_barrier();
}

UM_INLINE bool starts_sum(const UM_LDS sort_shared *shared, const products *own, uint32_t slot) {
    return slot < own->count && (!slot || shared->ranks[slot - 1] != shared->ranks[slot]);
}

UM_INLINE um_number add_terms(const UM_LDS sort_shared *shared, uint32_t slot, um_number sum) {
    const uint16_t rank = shared->ranks[slot];
    sum = um_plus(sum, shared->as.sorted.terms[slot++]);
    if (shared->ranks[slot] != rank)
        return sum;
    UM_NO_UNROLL
    for (; shared->ranks[slot + RUN - 1] == rank; slot += RUN) {
        UM_UNROLL
        for (int i = 0; i < RUN; i++)
            sum = um_plus(sum, shared->as.sorted.terms[slot + i]);
    }
    UM_NO_UNROLL
    for (; shared->ranks[slot] == rank; slot++)
        sum = um_plus(sum, shared->as.sorted.terms[slot]);
    return sum;
}

#endif
