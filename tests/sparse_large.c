/* SpMV of ones with more than 2^31 entries, on the CPU, gives the rows' lengths. */
#include "check.h"
#include "folded.h"
#include "unmoat/unmoat.h"

/* The last row crosses 2^31 and is divided among tiles. */
enum { ROWS = 1 << 18, COLUMNS = 1 << 12, USUAL_LENGTH = 1 << 13, PAST_FOLDS = 1 << 20 };

static const int64_t entries = ((int64_t)1 << 31) + PAST_FOLDS;

static um_tensor vector(void *base, int32_t dtype, int64_t count) {
    return um_tensor_dense(base, (um_device){0}, dtype, 1, &count);
}

static void fill(int64_t *indices, float *values, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        indices[i] = i % COLUMNS;
        values[i] = 1;
    }
}

int main(void) {
    static _Alignas(16) uint8_t workspace[16 << 20];
    static int64_t pointers[ROWS + 1];
    static float ones[COLUMNS], sums[ROWS];
    int64_t *indices = map_folded(entries * 8);
    float *values = map_folded(entries * 4);
    fill(indices, values, 0, FOLD_BYTES / 4);
    fill(indices, values, entries - PAST_FOLDS, entries);
    for (int64_t row = 1; row < ROWS; row++)
        pointers[row] = row * USUAL_LENGTH + row % 1000;
    pointers[ROWS] = entries;
    for (int i = 0; i < COLUMNS; i++)
        ones[i] = 1;

    const um_sparse a = {sizeof a,
                         0,
                         UM_CSR,
                         ROWS,
                         COLUMNS,
                         vector(pointers, UM_I64, ROWS + 1),
                         vector(indices, UM_I64, entries),
                         vector(values, UM_F32, entries)};
    const um_tensor x = vector(ones, UM_F32, COLUMNS), y = vector(sums, UM_F32, ROWS);
    const um_call call = {sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace,
                          .threads = 2};
    CHECK(um_sparse_multiply((um_scalar){1, 0}, &a, &x, (um_scalar){0, 0}, &y, 0, NULL, &call) ==
          UM_OK);
    int64_t row = 0;
    while (row < ROWS && sums[row] == (float)(pointers[row + 1] - pointers[row]))
        row++;
    CHECK_THAT(row == ROWS, "row %lld has the wrong sum", (long long)row);
    return report_checks();
}
