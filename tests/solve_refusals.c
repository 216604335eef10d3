/* The refusals of triangular solves and incomplete factors. */
#include "refusal.h"

enum { ANALYZE = 1, SOLVE = 2, FACTOR = 4, USERS = SOLVE | FACTOR, ALL = ANALYZE | USERS };
enum { ROWS = 3, ENTRIES = 5, N = 2 };

static int32_t pointers[] = {0, 1, 3, 5}, indices[] = {0, 0, 1, 1, 2};
static float entries[] = {4, 1, 1, 1, 4};

static struct {
    _Alignas(16) char analysis[1024];
    int64_t pivot;
    float b[ROWS * N], x[ROWS * N], values[ENTRIES];
} memory;

static _Alignas(16) char workspace[4096], kept[1024];
static const um_call call = {
    .size = sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace};

static um_sparse a;
static um_tensor b, x, values, pivot;
static um_scalar alpha;
static uint32_t flags;
static int32_t kind;
static um_sparse_analysis fresh, made;

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    a = (um_sparse){.size = sizeof a,
                    .flags = UM_SPARSE_CANONICAL,
                    .format = UM_CSR,
                    .rows = ROWS,
                    .columns = ROWS,
                    .outer = TENSOR(pointers, UM_I32, ROWS + 1),
                    .inner = TENSOR(indices, UM_I32, ENTRIES),
                    .values = TENSOR(entries, UM_F32, ENTRIES)};
    b = TENSOR(memory.b, UM_F32, ROWS, N);
    x = TENSOR(memory.x, UM_F32, ROWS, N);
    values = TENSOR(memory.values, UM_F32, ENTRIES);
    pivot = TENSOR(&memory.pivot, UM_I64, 1);
    alpha = (um_scalar){1, 0};
    flags = 0;
    kind = UM_IC0;
    fresh = made = (um_sparse_analysis){
        .size = sizeof fresh, .memory = memory.analysis, .memory_bytes = sizeof memory.analysis};
    made.memory = kept;
    CHECK(um_sparse_solve_analyze(&a, 0, &made, &call) == UM_OK);
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    if (operation == ANALYZE)
        return plan ? um_sparse_solve_analyze_plan(&a, flags, &fresh, &call, plan)
                    : um_sparse_solve_analyze(&a, flags, &fresh, &call);
    if (operation == SOLVE)
        return plan ? um_sparse_solve_plan(alpha, &a, &b, &x, flags, &pivot, &made, &call, plan)
                    : um_sparse_solve(alpha, &a, &b, &x, flags, &pivot, &made, &call);
    return plan ? um_sparse_factor_plan(&a, kind, &values, &pivot, &made, &call, plan)
                : um_sparse_factor(&a, kind, &values, &pivot, &made, &call);
}

static void check_matrix(void) {
    INVALID(ALL, a.columns = 4, "a has shape [3, 4]; it must be square");
    INVALID(ANALYZE | SOLVE, flags = 4, "flags=0x4 has unknown bits");
    INVALID(FACTOR, a.flags = UM_SPARSE_SORTED, "CSR, with the flag UM_SPARSE_CANONICAL");
    INVALID(FACTOR, a.format = UM_CSC, "a must be CSR");
    INVALID(FACTOR, kind = 3, "kind=3 is neither");
    a.format = UM_COO;
    a.rows = a.columns = INT32_MAX;
    a.outer = a.inner;
    REFUSE(ALL, UM_UNSUPPORTED, "a has 2147483647 rows");
}

static void check_operands(void) {
    INVALID(SOLVE, alpha.imaginary = 2, "alpha has an imaginary part of 2");
    INVALID(SOLVE, b.dtype = UM_F64, "b is f64 but the matrix is f32");
    INVALID(SOLVE, x.dtype = UM_C64, "x is c64 but the matrix is f32");
    INVALID(SOLVE, b.shape[0] = 2, "b has shape [2, 2]; it must be [3] or [3, n]");
    INVALID(SOLVE, b = TENSOR(memory.b, UM_F32, ROWS, 1, N), "b has shape [3, 1, 2]");
    INVALID(SOLVE, x.shape[1] = 1, "x has shape [3, 1]; it must have that of b, [3, 2]");
    INVALID(SOLVE | PLAN_ACCEPTS, x.base = memory.b + 1, "x overlaps b");
    INVALID(FACTOR, values.dtype = UM_F64, "values is f64 but the matrix is f32");
    INVALID(FACTOR, values.shape[0] = 4, "values has shape [4]; it must have that of a.values");
    INVALID(FACTOR | PLAN_ACCEPTS, a.values.base = memory.values - 1, "values overlaps a.values");
    INVALID(USERS, pivot.dtype = UM_I32, "pivot has dtype i32");
    INVALID(USERS, pivot.shape[0] = 2, "pivot has 2 elements");
}

static void check_analysis(void) {
    INVALID(USERS, made = fresh, "call um_sparse_solve_analyze first");
    INVALID(SOLVE, flags = UM_SOLVE_UPPER, "the analysis is not that of um_sparse_solve_analyze");
    INVALID(FACTOR, um_sparse_solve_analyze(&a, UM_SOLVE_UPPER, &made, &call),
            "the analysis is not that of");
    INVALID(ANALYZE | PLAN_ACCEPTS, fresh.memory_bytes = 16, "the analysis has 16 bytes");
}

static bool fails_with(um_status status, const char *message) {
    return status == UM_INVALID && strcmp(um_last_error(), message) == 0;
}

static void check_pivots(void) {
    entries[2] = 0;
    CHECK(fails_with(um_sparse_solve(alpha, &a, &b, &x, 0, NULL, &made, &call),
                     "the pivot of row 1 is zero or missing"));
    CHECK(fails_with(um_sparse_factor(&a, UM_ILU0, &values, NULL, &made, &call),
                     "the pivot of row 1 is zero or missing"));
    entries[2] = 0.125f; /* less than the square of the 0.5 beside it */
    CHECK(fails_with(um_sparse_factor(&a, UM_IC0, &values, NULL, &made, &call),
                     "the pivot of row 1 is not positive, or missing"));
}

int main(void) {
    for (int operation = ANALYZE; operation <= FACTOR; operation *= 2) {
        reset();
        CHECK(invoke(operation, NULL) == UM_OK && !untouched());
    }
    reset();
    check_matrix();
    check_operands();
    check_analysis();
    check_pivots();
    return report_checks();
}
