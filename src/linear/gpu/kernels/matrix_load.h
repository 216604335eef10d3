/* Filling the matrix kernel's shared memory. */
#ifndef UM_LINEAR_MATRIX_LOAD_H
#define UM_LINEAR_MATRIX_LOAD_H

#include "linear/gpu/kernels/matrix_block.h"

UM_INLINE void um_matrix_fill_map(const um_matrix_block *b) {
    UM_LDS float *map = (UM_LDS float *)(b->io.shared + um_matrix_map_at(b->g));
    if (um_thread() < 256)
        map[um_thread()] = um_nested_value(b->io.weight.nested_map, (uint32_t)um_thread());
}

/* A thread's share of copying rows of one array into the ring, 16 bytes at a time. */
typedef struct {
    const UM_GLOBAL uint8_t *from;
    int pass_bytes; /* to its next row */
    int to, column_bytes, rows_left;
#ifndef UM_HAS_ASYNC_COPY
    um_u32x4 held[2];
#endif
} um_matrix_copier;

UM_INLINE um_matrix_copier um_matrix_copier_of(const um_matrix_block *b,
                                               const UM_GLOBAL uint8_t *first, int row_bytes,
                                               int rows, int stage_row_bytes, int to_row_bytes) {
    const uint32_t pieces = (uint32_t)stage_row_bytes / 16, thread = (uint32_t)b->loader;
    const int row = (int)(thread / pieces);
    um_matrix_copier copier = {0};
    copier.rows_left = um_keep(rows - row);
    copier.column_bytes = um_keep((int)(thread % pieces * 16));
    copier.to = um_keep(row * to_row_bytes + copier.column_bytes);
    copier.from = first + (int64_t)row * row_bytes + copier.column_bytes;
    copier.pass_bytes = um_keep(um_matrix_loaders(b->g) / (int)pieces * row_bytes);
    return copier;
}

#ifndef UM_HAS_ASYNC_COPY
/* Without asynchronous copies, a stage waits in registers while the one before is multiplied. */
UM_INLINE void um_matrix_hold(const um_matrix_block *b, um_matrix_copier *copier,
                              int stage_row_bytes, int most_rows, int bytes_left) {
    const int pass_rows = um_matrix_loaders(b->g) / (stage_row_bytes / 16);
    const um_u32x4 zeros = {{0, 0, 0, 0}};
    UM_UNROLL
    for (int pass = 0; pass * pass_rows < most_rows; pass++) {
        copier->held[pass] = zeros;
        if (pass * pass_rows < copier->rows_left && copier->column_bytes < bytes_left)
            copier->held[pass] =
                *(const UM_GLOBAL um_u32x4 *)(copier->from + (int64_t)copier->pass_bytes * pass);
    }
    copier->from += stage_row_bytes;
}
#endif

/* Past `bytes_left` a row gets zeros. Rows that do not exist keep what they held: it reaches only
 * sums that are never stored. */
UM_INLINE void um_matrix_copy(const um_matrix_block *b, um_matrix_copier *copier,
                              UM_LDS uint8_t *to, int to_row_bytes, int stage_row_bytes,
                              int most_rows, int bytes_left) {
    const int pass_rows = um_matrix_loaders(b->g) / (stage_row_bytes / 16);
#ifdef UM_HAS_ASYNC_COPY
    const bool present = copier->column_bytes < bytes_left;

    UM_UNROLL
    for (int row = 0; row < most_rows; row += pass_rows)
        if (row < copier->rows_left)
            um_copy_async(to + copier->to + row * to_row_bytes,
                          copier->from + (int64_t)copier->pass_bytes * (row / pass_rows), present);
    copier->from += stage_row_bytes;
#else
    UM_UNROLL
    for (int row = 0; row < most_rows; row += pass_rows)
        if (row < copier->rows_left)
            *(UM_LDS um_u32x4 *)(to + copier->to + row * to_row_bytes) =
                copier->held[row / pass_rows];
    um_matrix_hold(b, copier, stage_row_bytes, most_rows, bytes_left - stage_row_bytes);
#endif
}

typedef struct {
    um_matrix_copier codes, tokens;
    int depth_left;
} um_matrix_feed;

UM_INLINE um_matrix_feed um_matrix_feed_of(const um_matrix_block *b) {
    const int k = b->args->k;
    um_matrix_feed feed;
    feed.codes =
        um_matrix_copier_of(b, b->io.weight.data + (um_matrix_row_start(b, 0) >> 1), k >> 1,
                            b->rows, b->g.depth / 2, um_matrix_code_row_bytes(b->g));
    feed.tokens = um_matrix_copier_of(b, b->io.x + (b->first_token * k + b->first_step) * 2, k * 2,
                                      b->tokens, b->g.depth * 2, um_matrix_token_bytes(b->g));
    feed.depth_left = b->depth;
    return feed;
}

UM_INLINE void um_matrix_start_feed(const um_matrix_block *b, um_matrix_feed *feed) {
#ifndef UM_HAS_ASYNC_COPY
    um_matrix_hold(b, &feed->codes, b->g.depth / 2, um_matrix_rows(b->g), b->depth >> 1);
    um_matrix_hold(b, &feed->tokens, b->g.depth * 2, b->g.tokens, b->depth * 2);
#endif
}

/* Starts the next stage. Past the end it closes an empty batch, so that the count holds. */
UM_INLINE void um_matrix_feed_stage(const um_matrix_block *b, um_matrix_feed *feed,
                                    UM_LDS uint8_t *stage) {
    const um_matrix_geometry g = b->g;
    if (feed->depth_left > 0) {
        um_matrix_copy(b, &feed->codes, stage, um_matrix_code_row_bytes(g), g.depth / 2,
                       um_matrix_rows(g), feed->depth_left >> 1);
        um_matrix_copy(b, &feed->tokens, stage + um_matrix_codes_bytes(g), um_matrix_token_bytes(g),
                       g.depth * 2, g.tokens, feed->depth_left * 2);
        feed->depth_left -= g.depth;
    }
    um_copy_close_batch();
}

/* A stage needs only a few bytes of each row's scales, so they come a span of stages at a time.
 * They wait in registers while the span before is multiplied, and are decoded on the way out. */
typedef struct {
    float scales[UM_MATRIX_MAX_THREAD_SCALES]; /* or, if nested, the nested scales */
    uint32_t codes[UM_MATRIX_MAX_THREAD_SCALES];
} um_matrix_span;

UM_INLINE int um_matrix_thread_scales(um_matrix_geometry g) {
    return um_matrix_rows(g) * g.span / um_matrix_loaders(g);
}

/* Counting from the start of a band of 32 rows keeps the rest in 32 bits. */
UM_INLINE void um_matrix_fetch_microscales(const um_matrix_block *b, um_matrix_span *span,
                                           int own_row, int pass_rows, int step) {
    const um_scale_grid *grid = &b->args->weight.grid;
    const int skipped = (int)(b->first_row % UM_CDNA4_ROWS);
    const UM_GLOBAL uint8_t *scales = b->io.weight.scales +
                                      um_scale_row_place(grid, 0, b->first_row - skipped) +
                                      um_scale_column_place(grid, (b->first_step + step) >> 5);
    UM_UNROLL
    for (int i = 0; i < um_matrix_thread_scales(b->g); i++)
        span->codes[i] = scales[(uint32_t)um_scale_row_place(
            grid, 0, skipped + um_min(own_row + i * pass_rows, b->rows - 1))];
}

/* Places that do not exist repeat the last that does, which costs no branch. Past the end of k they
 * multiply zeros, so they can spoil only a row that has their infinity or NaN anyway. */
UM_INLINE void um_matrix_fetch_span(const um_matrix_block *b, um_matrix_span *span,
                                    int first_step) {
    const um_packed_view *weight = &b->io.weight;
    const uint32_t thread = (uint32_t)b->loader, k = (uint32_t)b->args->k;
    const int own_row = (int)(thread / (uint32_t)b->g.span),
              pass_rows = um_matrix_loaders(b->g) / b->g.span;
    const int step =
        um_min(first_step + (int)(thread % (uint32_t)b->g.span) * b->group, b->depth - 1);
    if (um_matrix_is_mxfp4(b)) {
        um_matrix_fetch_microscales(b, span, own_row, pass_rows, step);
        return;
    }
    /* Counting from the start of a nested group keeps the rest in 32 bits. */
    const int shift = b->args->weight.block_shift;
    const int64_t start = um_matrix_row_start(b, 0), first_group = start >> (shift + 8);
    const uint32_t own_start = (uint32_t)(start - (first_group << (shift + 8))) + (uint32_t)step;
    uint32_t blocks[UM_MATRIX_MAX_THREAD_SCALES];
    UM_UNROLL
    for (int i = 0; i < um_matrix_thread_scales(b->g); i++)
        blocks[i] =
            (own_start + (uint32_t)um_min(own_row + i * pass_rows, b->rows - 1) * k) >> shift;
    if (weight->nested_scales) {
        UM_UNROLL
        for (int i = 0; i < um_matrix_thread_scales(b->g); i++) {
            span->codes[i] = (weight->scales + first_group * 256)[blocks[i]];
            span->scales[i] = (weight->nested_scales + first_group)[blocks[i] >> 8];
        }
    } else {
        UM_UNROLL
        for (int i = 0; i < um_matrix_thread_scales(b->g); i++)
            span->scales[i] =
                ((const UM_GLOBAL float *)weight->scales + first_group * 256)[blocks[i]];
    }
}

UM_INLINE void um_matrix_store_span(const um_matrix_block *b, const um_matrix_span *span,
                                    float offset, UM_LDS float *to) {
    const UM_LDS float *map = (const UM_LDS float *)(b->io.shared + um_matrix_map_at(b->g));
    const uint32_t thread = (uint32_t)b->loader, width = (uint32_t)b->g.span;
    const int stride = um_matrix_scale_stride(b->g),
              pass_rows = um_matrix_loaders(b->g) / b->g.span;
    to += thread / width * (uint32_t)stride + thread % width;
    if (um_matrix_is_mxfp4(b)) {
        UM_UNROLL
        for (int i = 0; i < um_matrix_thread_scales(b->g); i++)
            to[i * pass_rows * stride] = um_e8m0_to_f32(span->codes[i]);
    } else if (b->io.weight.nested_scales) {
        UM_UNROLL
        for (int i = 0; i < um_matrix_thread_scales(b->g); i++)
            to[i * pass_rows * stride] = map[span->codes[i]] * span->scales[i] + offset;
    } else {
        UM_UNROLL
        for (int i = 0; i < um_matrix_thread_scales(b->g); i++)
            to[i * pass_rows * stride] = span->scales[i];
    }
}

#endif
