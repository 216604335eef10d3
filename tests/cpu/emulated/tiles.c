#include "tiles.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/floats.h"

enum { TILES = 8, MOST_ROWS = 16, MOST_WORDS = 16, ROW_BYTES_AT = 16, ROWS_AT = 48 };

typedef struct {
    int rows, words;
    uint32_t at[MOST_ROWS][MOST_WORDS];
} tile_register;

static _Thread_local tile_register registers[TILES];

static void require(bool holds, const char *rule) {
    if (holds)
        return;
    fprintf(stderr, "AMX would fault: %s\n", rule);
    abort();
}

static tile_register *configured(int tile) {
    require(tile < TILES && registers[tile].rows, "a register is used before it is configured");
    return &registers[tile];
}

void emulated_tile_release(void) { memset(registers, 0, sizeof registers); }

void emulated_tile_configure(const void *configuration) {
    const uint8_t *bytes = configuration;
    require(bytes[0] == 1, "the palette must be 1");
    emulated_tile_release();
    for (int tile = 0; tile < TILES; tile++) {
        int row_bytes = bytes[ROW_BYTES_AT + 2 * tile] | bytes[ROW_BYTES_AT + 2 * tile + 1] << 8;
        registers[tile].rows = bytes[ROWS_AT + tile];
        registers[tile].words = row_bytes / 4;
        require(registers[tile].rows <= MOST_ROWS && row_bytes <= 4 * MOST_WORDS,
                "a register is too large");
    }
}

void emulated_tile_zero(int tile) { memset(configured(tile)->at, 0, sizeof registers[0].at); }

void emulated_tile_load(int tile, const void *from, int64_t stride_bytes) {
    tile_register *to = configured(tile);
    for (int row = 0; row < to->rows; row++)
        memcpy(to->at[row], (const char *)from + row * stride_bytes, 4 * (size_t)to->words);
}

void emulated_tile_store(int tile, void *to, int64_t stride_bytes) {
    const tile_register *from = configured(tile);
    for (int row = 0; row < from->rows; row++)
        memcpy((char *)to + row * stride_bytes, from->at[row], 4 * (size_t)from->words);
}

static float flush(float value) { return fabsf(value) < FLT_MIN ? 0 : value; }
static float half_of(uint32_t word, int half) { return flush(um_bf16_to_f32(word >> 16 * half)); }

void emulated_tile_multiply(int sums, int left, int right) {
    tile_register *c = configured(sums);
    const tile_register *a = configured(left), *b = configured(right);
    require(c != a && c != b && a != b, "the three registers must differ");
    require(a->rows == c->rows && b->words == c->words && a->words == b->rows,
            "the shapes do not match");
    for (int row = 0; row < c->rows; row++)
        for (int column = 0; column < c->words; column++) {
            float sum = um_bits_f32(c->at[row][column]);
            for (int k = 0; k < a->words; k++)
                for (int half = 0; half < 2; half++)
                    sum += half_of(a->at[row][k], half) * half_of(b->at[k][column], half);
            c->at[row][column] = um_f32_bits(flush(sum));
        }
}
