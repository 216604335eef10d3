/* A row of at most most_products, spread over less than 2^32 columns: counted in a bitmap or a hash
 * table, and filled by a stable sort that stays in the cache. Typed. */
#ifndef UM_SPARSE_PRODUCT_CPU_SCATTERED_H
#define UM_SPARSE_PRODUCT_CPU_SCATTERED_H

#include <string.h>

#include "sparse/product/cpu/lists.h"

/* Past this many pairs in one bucket, to a product, more passes are cheaper than insertion. */
enum { MOST_PAIRS = 6 };
enum { SLOTS_TO_A_PRODUCT = 8, WORDS_TO_A_PRODUCT = 8 };

typedef struct {
    uint32_t key; /* its column, less the row's first */
    um_number value;
} term;

_Static_assert(sizeof(term) <= 2 * sizeof(um_number), "the room has two values to a term");

/* The bits that tell `count` things apart, and at least 1. */
UM_INLINE int bits_for(int64_t count) { return 64 - __builtin_clzll((uint64_t)(count - 1) | 1); }

/* Takes any number of products, over at most bitmap_columns. */
UM_INLINE int64_t count_in_bitmap(const um_spgemm_cpu *all, uint64_t *bitmap, bool wide,
                                  const row_facts *row) {
    const int64_t words = um_ceil_div(row->columns.end - row->columns.first, 64);
    int64_t length = 0;
    for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        for (int64_t place = list.first; place < list.end; place++) {
            const int64_t key = column_at(all, wide, place) - row->columns.first;
            length += !(bitmap[key >> 6] >> (key & 63) & 1);
            bitmap[key >> 6] |= (uint64_t)1 << (key & 63);
        }
    }
    if (words <= WORDS_TO_A_PRODUCT * row->products) {
        memset(bitmap, 0, (size_t)words * sizeof *bitmap);
        return length;
    }
    for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        for (int64_t place = list.first; place < list.end; place++)
            bitmap[(column_at(all, wide, place) - row->columns.first) >> 6] = 0;
    }
    return length;
}

UM_INLINE int64_t count_scattered(const um_spgemm_cpu *all, const um_spgemm_room *room, bool wide,
                                  const row_facts *row) {
    const int bits = bits_for(um_min(row->products * SLOTS_TO_A_PRODUCT, 2 * all->most_products));
    uint32_t *table = room->table;
    memset(table, 0, sizeof *table << bits);
    int64_t length = 0;
    for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        for (int64_t place = list.first; place < list.end; place++) {
            const uint32_t key = (uint32_t)(column_at(all, wide, place) - row->columns.first + 1);
            uint32_t slot = key * 0x9e3779b1u >> (32 - bits);
            while ((table[slot] != 0) & (table[slot] != key))
                slot = (slot + 1) & ((1u << bits) - 1);
            length += !table[slot];
            table[slot] = key;
        }
    }
    return length;
}

/* Moves terms to their buckets, whose sizes are in `table`. */
UM_INLINE void distribute(const term *from, term *to, int64_t count, uint32_t *table, int bits,
                          int shift) {
    for (uint32_t bucket = 0, before = 0; bucket < 1u << bits; bucket++) {
        const uint32_t size = table[bucket];
        table[bucket] = before;
        before += size;
    }
    for (int64_t i = 0; i < count; i++)
        to[table[from[i].key >> shift & ((1u << bits) - 1)]++] = from[i];
}

UM_INLINE void sort_by_insertion(term *terms, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const term moved = terms[i];
        if (terms[i - 1].key <= moved.key)
            continue;
        int64_t place = i;
        for (; place && terms[place - 1].key > moved.key; place--)
            terms[place] = terms[place - 1];
        terms[place] = moved;
    }
}

/* Sorts terms[0] from its lowest digit up, and returns where they end up. */
static term *sort_by_digits(const um_spgemm_room *room, int64_t count, int key_bits, int bits) {
    const int passes = (int)um_ceil_div(key_bits, bits);
    bits = (int)um_ceil_div(key_bits, passes);
    for (int pass = 0; pass < passes; pass++) {
        const term *from = room->terms[pass & 1];
        memset(room->table, 0, sizeof(uint32_t) << bits);
        for (int64_t i = 0; i < count; i++)
            room->table[from[i].key >> pass * bits & ((1u << bits) - 1)]++;
        distribute(from, room->terms[~pass & 1], count, room->table, bits, pass * bits);
    }
    return room->terms[passes & 1];
}

UM_INLINE void fill_scattered(const um_spgemm_cpu *all, const um_spgemm_room *room, bool wide,
                              const row_facts *row) {
    const int key_bits = bits_for(row->columns.end - row->columns.first);
    const int bits = (int)um_min(bits_for(2 * row->products), key_bits), shift = key_bits - bits;
    term *terms = room->terms[0];
    uint32_t *table = room->table;
    memset(table, 0, sizeof *table << bits);
    int64_t count = 0, pairs = 0;
    for (int64_t entry = row->entries.first; entry < row->entries.end; entry++) {
        const span list = list_of(all, wide, entry);
        const um_number factor = value_at(&all->a, entry);
        for (int64_t place = list.first; place < list.end; place++) {
            const uint32_t key = (uint32_t)(column_at(all, wide, place) - row->columns.first);
            terms[count++] = (term){key, um_times(factor, value_at(&all->b, place))};
            pairs += table[key >> shift]++;
        }
    }
    if (pairs <= MOST_PAIRS * count) {
        terms = room->terms[1];
        distribute(room->terms[0], terms, count, table, bits, shift);
        sort_by_insertion(terms, count);
    } else {
        terms = sort_by_digits(room, count, key_bits, bits);
    }
    for (int64_t i = 0, place = row->place; i < count; place++) {
        const uint32_t key = terms[i].key;
        um_number sum = um_zero();
        do
            sum = um_plus(sum, terms[i++].value);
        while (i < count && terms[i].key == key);
        store_entry(all, place, row->columns.first + key, sum);
    }
}

#endif
