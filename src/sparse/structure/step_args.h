/* A step does one small thing for each of many items, and its code serves the CPU and the GPUs.
 *
 * It reads and writes lists of entries. Padding has a line and an index of -1 and a value of 0;
 * taken as unsigned, it sorts last. */
#ifndef UM_SPARSE_STRUCTURE_STEP_ARGS_H
#define UM_SPARSE_STRUCTURE_STEP_ARGS_H

#include "sparse/indices.h"

/* Those of moves.h, and from UM_STEP_MARK on, the typed ones of values.h. */
enum {
    UM_STEP_FILL,
    UM_STEP_COPY,
    UM_STEP_POINT,
    UM_STEP_LOCATE,
    UM_STEP_MARK,
    UM_STEP_KEEP,
    UM_STEP_SPREAD,
    UM_STEP_COUNT,
    UM_STEP_COLLECT,
    UM_STEP_SCALE
};

enum {
    UM_STEP_PADDED = 1,
    UM_STEP_SUMS = 2,
    UM_STEP_DROPS = 4,
    UM_STEP_BANDS = 8,
    UM_STEP_CONJUGATES = 16,
    UM_STEP_FLIPS = 32, /* a line is a column of the dense matrix */
    /* On a GPU, `order` is a gate: a word that must be, or not be, 0 for the launch to do anything.
     */
    UM_STEP_IF_SHUT = 64,
    UM_STEP_IF_OPEN = 128
};

/* An item of UM_STEP_POINT has so many lines, or so many entries that lie so far apart. */
enum { UM_POINT_LINES = 256, UM_POINT_ENTRIES = 8, UM_POINT_SPACING = 32 };

/* The items for lines come first. There are some to spare, so that a wave's entries are together.
 */
UM_INLINE int64_t um_point_chunk_items(int64_t line_count) {
    return (line_count / UM_POINT_LINES / UM_POINT_SPACING + 1) * UM_POINT_SPACING;
}

/* The elements to an item of UM_STEP_COUNT. */
enum { UM_PIECE_ELEMENTS = 16 };

/* What an element is, for UM_STEP_SCALE. */
enum { UM_KIND_INTEGER, UM_KIND_REAL, UM_KIND_COMPLEX };

/* The bytes to an element of each array, or 0 if it is absent. */
typedef struct {
    int32_t pointers, lines, indices, values;
} um_widths;

typedef struct {
    int64_t items;
    int64_t count, line_count, index_count;
    um_widths from, to;
    int32_t step, flags, order_bytes;
    int32_t from_kind, to_kind;
    int32_t shift, bits;     /* of a sort's digit */
    uint32_t word;           /* to fill with */
    int64_t stride;          /* entries to a located tile, or tiles to a sort's group */
    int64_t lowest, highest; /* of index - line */
    int64_t window;          /* the first place that a sort writes */
    /* alpha; or the tolerance, and as the imaginary part a power of two that brings it near 1 */
    um_number_words number;
} um_step_args;

/* What a pass over a matrix finds. Positions are UM_NOWHERE if all is well. */
typedef struct {
    int64_t bad_pointer, bad_entry;
    int64_t ungrouped, descents, repeats;
} um_findings;

#define UM_NOWHERE ((int64_t)0x7fffffffffffffff)

#endif
