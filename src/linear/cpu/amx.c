/* AMX for many bf16 tokens. The decoded tile is the left operand as it lies, and packed tokens,
 * [pair of depths][16 tokens], are the layout that the right operand needs.
 *
 *                     register 6    register 7     16 tokens each
 *       register 4    register 0    register 1
 *       register 5    register 2    register 3     16 outputs each
 *
 * The intrinsics take only literal register numbers. */
#include "core/simd/avx512.h"

enum { SLAB_WORDS = 256, PANEL_STRIPS = 6 };

#include "linear/cpu/words_bf16.h"

#include "linear/cpu/kernels.h"
#include "linear/cpu/many_body.h"

enum { ROWS = 16, ROW_BYTES = 64, TILE_ROW_BYTES = TILE_WORDS * 4 };

static void configure_registers(void) {
    static const struct {
        _Alignas(64) uint8_t palette;
        uint8_t start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } all_full_size = {
        .palette = 1,
        .row_bytes = {ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES,
                      ROW_BYTES},
        .rows = {ROWS, ROWS, ROWS, ROWS, ROWS, ROWS, ROWS, ROWS},
    };
    _tile_loadconfig(&all_full_size);
}

/* Spares the operating system from saving 8 KB at each switch. */
static void release_registers(void) { _tile_release(); }

UM_INLINE void start_sums(const um_vec *sums, um_slab slab, bool two_vectors) {
    if (!slab.first) {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
        return;
    }
    _tile_loadd(0, sums, ROW_BYTES);
    _tile_loadd(2, sums + ROWS, ROW_BYTES);
    if (two_vectors) {
        _tile_loadd(1, sums + UM_STRIP, ROW_BYTES);
        _tile_loadd(3, sums + UM_STRIP + ROWS, ROW_BYTES);
    }
}

UM_INLINE void add_vectors(const float *tile, const um_vec *x, um_slab slab, um_vec *sums,
                           bool two_vectors) {
    start_sums(sums, slab, two_vectors);
    for (int64_t word = 0; word < padded_words(slab); word += ROWS) {
        /* Tokens stream past L1, so that the decoded tile stays there. */
        _tile_stream_loadd(6, x + word, ROW_BYTES);
        _tile_loadd(4, tile + word, TILE_ROW_BYTES);
        _tile_dpbf16ps(0, 4, 6);
        _tile_loadd(5, tile + (int64_t)ROWS * TILE_WORDS + word, TILE_ROW_BYTES);
        _tile_dpbf16ps(2, 5, 6);
        if (two_vectors) {
            _tile_stream_loadd(7, x + padded_words(slab) + word, ROW_BYTES);
            _tile_dpbf16ps(1, 4, 7);
            _tile_dpbf16ps(3, 5, 7);
        }
    }
    _tile_stored(0, sums, ROW_BYTES);
    _tile_stored(2, sums + ROWS, ROW_BYTES);
    if (two_vectors) {
        _tile_stored(1, sums + UM_STRIP, ROW_BYTES);
        _tile_stored(3, sums + UM_STRIP + ROWS, ROW_BYTES);
    }
}

static void multiply_tiles(const void *tile, const void *packed, int64_t vectors, um_slab slab,
                           float *sums) {
    __asm__ volatile("" ::: "memory"); /* GCC's tile loads do not say that they read memory */
    for (int64_t v = 0; v < vectors; v += 2) {
        const um_vec *x = (const um_vec *)packed + v * padded_words(slab);
        if (v + 1 < vectors)
            add_vectors(tile, x, slab, (um_vec *)sums + v * UM_STRIP, true);
        else
            add_vectors(tile, x, slab, (um_vec *)sums + v * UM_STRIP, false);
    }
}

const um_many_kernel um_many_amx = {
    .lanes = UM_LANES,
    .slab_values = SLAB_VALUES,
    .group_words = UM_GROUP / WORD_VALUES,
    .panel_strips = PANEL_STRIPS,
    .pack = pack,
    .decode = decode,
    .multiply = multiply_tiles,
    .store = store,
    .enter = configure_registers,
    .leave = release_registers,
};
