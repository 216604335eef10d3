/* With an analysis and a pivot, a solve is nothing but launches. They can be recorded without being
 * run, as a graph's are, and replayed on other values. */
#include <string.h>

#include "../check.h"
#include "backend.h"
#include "device/device.h"
#include "unmoat/unmoat.h"

enum { ROWS = 300, ENTRIES = 2 * ROWS - 1, MOST_LAUNCHES = 3, ROOM_BYTES = 1 << 16 };

static const um_device device = {UM_CUDA, 0};
static int32_t pointers[ROWS + 1], indices[ENTRIES];
static float values[ENTRIES], b[ROWS], x[ROWS];
static int64_t pivot;
static _Alignas(16) uint8_t kept[ROOM_BYTES], workspace[ROOM_BYTES];

static struct {
    um_launch launch;
    _Alignas(16) uint8_t args[1024];
} recorded[MOST_LAUNCHES];
static int recorded_count;

static um_status record(const um_context *context, const um_launch *launch, void *stream) {
    if (recorded_count == MOST_LAUNCHES)
        return um_fail(UM_UNSUPPORTED, "a chain takes more than %d launches", MOST_LAUNCHES);
    recorded[recorded_count].launch = *launch;
    recorded[recorded_count].launch.args =
        memcpy(recorded[recorded_count].args, launch->args, (size_t)launch->args_bytes);
    recorded_count++;
    return UM_OK;
}

static um_tensor vector(void *base, int32_t dtype, int64_t length) {
    return um_tensor_dense(base, device, dtype, 1, &length);
}

/* Makes x[i] = x[i - 1] + step, but for a zero pivot at `bad_row`, and replays. */
static void replay(const um_context *context, float step, int bad_row) {
    for (int row = 0; row < ROWS; row++) {
        b[row] = step * step;
        values[pointers[row]] = -step;
        values[pointers[row + 1] - 1] = row == bad_row ? 0 : step;
    }
    for (int i = 0; i < recorded_count; i++)
        CHECK(context->ops->launch(context, &recorded[i].launch, NULL) == UM_OK);
    CHECK(pivot == bad_row);
    int right = 0;
    for (int row = 0; row < ROWS; row++)
        right += x[row] == step * (float)(row + 1);
    CHECK(bad_row >= 0 || right == ROWS);
}

static void capture_and_replay(const um_context *context, const char *kernel) {
    const um_sparse a = {.size = sizeof a,
                         .format = UM_CSR,
                         .rows = ROWS,
                         .columns = ROWS,
                         .outer = vector(pointers, UM_I32, ROWS + 1),
                         .inner = vector(indices, UM_I32, ENTRIES),
                         .values = vector(values, UM_F32, ENTRIES)};
    const um_tensor given = vector(b, UM_F32, ROWS), solution = vector(x, UM_F32, ROWS);
    const um_tensor found = vector(&pivot, UM_I64, 1);
    const um_call call = {.size = sizeof call,
                          .kernel = kernel,
                          .workspace = workspace,
                          .workspace_bytes = ROOM_BYTES};
    um_sparse_analysis analysis = {
        .size = sizeof analysis, .memory = kept, .memory_bytes = ROOM_BYTES};
    CHECK(um_sparse_solve_analyze(&a, 0, &analysis, &call) == UM_OK);

    /* A call to any other function of the back end would crash. */
    um_backend_ops *ops = (um_backend_ops *)context->ops;
    const um_backend_ops whole = *ops;
    *ops = (um_backend_ops){.launch = record};
    recorded_count = 0;
    const um_status status =
        um_sparse_solve((um_scalar){1, 0}, &a, &given, &solution, 0, &found, &analysis, &call);
    CHECK_THAT(status == UM_OK, "%s", um_last_error());
    *ops = whole;
    replay(context, 2, -1);
    replay(context, 3, 270);
    replay(context, 5, -1);
}

int main(void) {
    for (int i = 0; i < ENTRIES; i++)
        indices[i] = i / 2;
    for (int row = 1; row <= ROWS; row++)
        pointers[row] = 2 * row - 1;
    sim_install_backend();
    const um_context *context;
    if (CHECK(um_context_get(device, &context) == UM_OK)) {
        capture_and_replay(context, "waiting");
        capture_and_replay(context, "levels");
    }
    return report_checks();
}
