/* A block of THREADS, which the including file defines, sorts up to ROOM products. Typed.
 *
 * The products stay in registers, and each has a *rank* among the distinct beginnings of the keys.
 * A round appends the next digit to each rank, sets that bit in a bitmap, and counts the bits
 * before it. The cost does not depend on how keys are spread, the fewer the ranks the longer the
 * digit, and it stops once all ranks differ. */
#ifndef UM_SPARSE_PRODUCT_GPU_KERNELS_SORT_H
#define UM_SPARSE_PRODUCT_GPU_KERNELS_SORT_H

#include "sparse/product/gpu/kernels/spgemm.h"

enum { OWN = UM_THREAD_PRODUCTS(UM_NUMBER_BYTES), ROOM = OWN * THREADS };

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
    uint16_t ranks[ROOM + 8]; /* of each word of a bitmap; at last, of each sorted product's key */
    uint32_t list_starts[ROOM / 32];
    uint32_t scratch[THREADS];
} sort_shared;

/* A thread's are at slots thread + i THREADS. */
typedef struct {
    uint32_t count; /* the block's, and not 0 */
    uint32_t keys[OWN], tags[OWN];
    uint32_t ranks[OWN]; /* and in the high half, once tags count, that by keys alone */
    um_number terms[OWN];
} products;

UM_INLINE bool has_product(const products *own, int i) {
    return (uint32_t)(um_thread() + i * THREADS) < own->count;
}

UM_INLINE int bits_in(uint32_t value) { return 32 - um_leading_zeros(value); }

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

/* Keys are the columns' low words. Slots past the count repeat the last product. */
UM_INLINE void load_products(const spgemm *all, const UM_LDS sort_shared *shared,
                             uint32_t first_entry, uint32_t entry_mask, products *own, bool fills) {
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        const uint32_t slot = um_min_u32(um_thread() + i * THREADS, own->count - 1);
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

/* Ranks the products by their first ranks, which are below `groups`, then by key_bits of their
 * keys, and if it fills, by tag_bits of their tags. Returns how many differ before tags count. If
 * it does not fill, each of the two `bounds` goes from a group to the first rank in it.
 *
 * A barrier must come between load_products and this. */
UM_INLINE uint32_t rank_products(UM_LDS sort_shared *shared, products *own, uint32_t groups,
                                 int key_bits, int tag_bits, uint32_t *bounds, bool fills) {
    uint32_t distinct = groups, distinct_keys = 0;
    int bits_left = key_bits, which = 0;
    clear_bitmap(shared, which);
    um_barrier();
    do {
        const int taken = um_min(bits_left, bits_in(32 * ROOM - 1) - bits_in(distinct - 1));
        const int shift = taken > 5 ? taken : 5;
        const bool by_tags = fills && distinct_keys;
        UM_LDS uint32_t *bitmap = (UM_LDS uint32_t *)shared->as.bitmaps[which];
        bits_left -= taken;
        UM_UNROLL
        for (int i = 0; i < OWN; i++) {
            const uint32_t digit = (by_tags ? own->tags[i] : own->keys[i]) >> bits_left;
            const uint32_t bit = (own->ranks[i] & 0xffff) << shift | (digit & ((1u << taken) - 1));
            if (has_product(own, i))
                um_shared_atomic_or(&bitmap[bit / 32], 1u << bit % 32);
            own->ranks[i] = bit | (by_tags ? own->ranks[i] >> 16 << 18 : 0);
        }
        um_barrier();
        distinct = rank_words(shared, which);
        which ^= 1;
        clear_bitmap(shared, which);
        um_barrier();
        UM_UNROLL
        for (int i = 0; i < OWN; i++) {
            const uint32_t bit = own->ranks[i], word = bit / 32 % ROOM;
            const uint32_t rank =
                shared->ranks[word] + um_count_bits(bitmap[word] & ((1u << bit % 32) - 1));
            own->ranks[i] = rank | (by_tags ? bit >> 18 : fills ? rank : 0) << 16;
        }
        UM_UNROLL
        for (int i = 0; i < (fills ? 0 : 2); i++)
            bounds[i] = shared->ranks[bounds[i] << (shift - 5)];
        if (!by_tags && (!bits_left || distinct == own->count)) {
            distinct_keys = distinct;
            bits_left = fills ? tag_bits : 0;
        }
    } while (bits_left && distinct < own->count);
    um_barrier();
    return distinct_keys;
}

UM_INLINE void lay_out_sorted(UM_LDS sort_shared *shared, const products *own) {
    UM_UNROLL
    for (int i = 0; i < OWN; i++) {
        const uint32_t slot = own->ranks[i] & 0xffff;
        if (has_product(own, i)) {
            shared->as.sorted.terms[slot] = own->terms[i];
            shared->as.sorted.keys[slot] = own->keys[i];
            shared->ranks[slot] = (uint16_t)(own->ranks[i] >> 16);
        }
    }
    if (um_thread() == 0)
        shared->ranks[own->count] = 0xffff;
    um_barrier();
}

UM_INLINE bool starts_sum(const UM_LDS sort_shared *shared, uint32_t slot) {
    return !slot || shared->ranks[slot - 1] != shared->ranks[slot];
}

UM_INLINE um_number add_terms(const UM_LDS sort_shared *shared, uint32_t slot, um_number sum) {
    const uint16_t rank = shared->ranks[slot];
    do
        sum = um_plus(sum, shared->as.sorted.terms[slot]);
    while (shared->ranks[++slot] == rank);
    return sum;
}

#endif
