/* The refusals of SpMM, SDDMM and sparse addition. */
#include "refusal.h"

enum { MULTIPLY = 1, SAMPLE = 2, ADD = 4, ANALYZE_MULTIPLY = 8, ANALYZE_ADD = 16 };
enum { SCALED = MULTIPLY | SAMPLE | ADD, ADDS = ADD | ANALYZE_ADD };
enum { ALL = SCALED | ANALYZE_MULTIPLY | ANALYZE_ADD };
enum { ROWS = 2, COLUMNS = 3, ENTRIES = 2, SUM_ENTRIES = 3, N = 4, ROOM = 4096 };

/* The structures must be sound, since analyses read them. */
static int32_t pointers[] = {0, 1, 2}, a_indices[] = {0, 2}, b_indices[] = {0, 1};

static struct {
    _Alignas(16) char new_analysis[ROOM];
    float a[ENTRIES], b[ENTRIES], x[COLUMNS * N], y[ROWS * N], out[SUM_ENTRIES];
    int32_t out_pointers[ROWS + 1], out_indices[SUM_ENTRIES];
} memory;

static _Alignas(16) char workspace[4 * ROOM], analysis_memory[2][ROOM];
static um_sparse a, b, out;
static um_tensor x, y, right; /* a samples y times `right` */
static um_scalar alpha, beta;
static uint32_t flags;
static um_sparse_analysis of_product, of_sum, fresh, *for_sum;
static um_call call;

static um_sparse matrix(int32_t *outer, int32_t *inner, float *values, int64_t entries) {
    return (um_sparse){sizeof a,
                       UM_SPARSE_CANONICAL,
                       UM_CSR,
                       ROWS,
                       COLUMNS,
                       TENSOR(outer, UM_I32, ROWS + 1),
                       TENSOR(inner, UM_I32, entries),
                       TENSOR(values, UM_F32, entries)};
}

static um_sparse_analysis analysis_in(void *room) {
    return (um_sparse_analysis){sizeof fresh, .memory = room, .memory_bytes = ROOM};
}

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    a = matrix(pointers, a_indices, memory.a, ENTRIES);
    b = matrix(pointers, b_indices, memory.b, ENTRIES);
    out = matrix(memory.out_pointers, memory.out_indices, memory.out, SUM_ENTRIES);
    x = TENSOR(memory.x, UM_F32, COLUMNS, N);
    y = TENSOR(memory.y, UM_F32, ROWS, N);
    right = TENSOR(memory.x, UM_F32, N, COLUMNS);
    alpha = beta = (um_scalar){1, 0};
    flags = 0;
    call = (um_call){sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace};
    of_product = analysis_in(analysis_memory[0]);
    of_sum = analysis_in(analysis_memory[1]);
    fresh = analysis_in(memory.new_analysis);
    for_sum = &of_sum;
    if (um_sparse_multiply_analyze(&a, &of_product, &call) != UM_OK ||
        um_sparse_add_analyze(&a, &b, 0, &of_sum, &call) != UM_OK)
        CHECK_THAT(false, "%s", um_last_error());
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    if (operation == MULTIPLY)
        return plan ? um_sparse_multiply_plan(alpha, &a, &x, beta, &y, flags, &of_product, &call,
                                              plan)
                    : um_sparse_multiply(alpha, &a, &x, beta, &y, flags, &of_product, &call);
    if (operation == SAMPLE)
        return plan ? um_sparse_sample_plan(alpha, &y, &right, beta, &a, flags, &call, plan)
                    : um_sparse_sample(alpha, &y, &right, beta, &a, flags, &call);
    if (operation == ADD)
        return plan ? um_sparse_add_plan(alpha, &a, beta, &b, flags, for_sum, &out, &call, plan)
                    : um_sparse_add(alpha, &a, beta, &b, flags, for_sum, &out, &call);
    if (operation == ANALYZE_MULTIPLY)
        return plan ? um_sparse_multiply_analyze_plan(&a, &fresh, &call, plan)
                    : um_sparse_multiply_analyze(&a, &fresh, &call);
    return plan ? um_sparse_add_analyze_plan(&a, &b, flags, &fresh, &call, plan)
                : um_sparse_add_analyze(&a, &b, flags, &fresh, &call);
}

static void check_shared(void) {
    INVALID(ALL, a.format = 4, "format=4 is none of");
    INVALID(ALL, a.rows = 3, "it must be [4], one more than the rows");
    INVALID(ALL, a.values.dtype = UM_F16, "values is f16");
    INVALID(SCALED | ANALYZE_ADD, flags = 4, "flags=0x4 has unknown bits");
    INVALID(MULTIPLY | ADDS, flags = 2, "flags=0x2 has unknown bits");
    INVALID(SCALED, alpha.imaginary = 2, "alpha has an imaginary part of 2");
    INVALID(SCALED, beta.imaginary = -1, "beta has an imaginary part of -1");
    INVALID(ALL, call.kernel = "nothing", "no kernel \"nothing\"");
}

static void check_products(void) {
    INVALID(MULTIPLY, x.dtype = UM_F64, "x is f64 but the matrix is f32");
    INVALID(MULTIPLY, y.dtype = UM_C64, "y is c64 but the matrix is f32");
    INVALID(MULTIPLY, x.shape[0] = 2, "x has shape [2, 4]; it must be [3] or [3, n]");
    INVALID(MULTIPLY, x = TENSOR(memory.x, UM_F32, COLUMNS, 2, 2), "x has shape [3, 2, 2]");
    INVALID(MULTIPLY, y.shape[1] = 3, "y has shape [2, 3]; the product has [2, 4]");
    INVALID(MULTIPLY, x = TENSOR(memory.x, UM_F32, COLUMNS), "the product has [2]");
    INVALID(MULTIPLY, y.strides[0] = 0, "its elements overlap");
    INVALID(MULTIPLY | PLAN_ACCEPTS, y.base = memory.x, "y overlaps x");
    INVALID(SAMPLE, right.dtype = UM_F64, "y is f64 but the matrix is f32");
    INVALID(SAMPLE, y.shape[0] = 1, "x has shape [1, 4]; it must be [2, k]");
    INVALID(SAMPLE, y = TENSOR(memory.y, UM_F32, ROWS), "x has shape [2]");
    INVALID(SAMPLE, right.shape[0] = 3, "y has shape [3, 3]; it must be [4, 3]");
    INVALID(SAMPLE | PLAN_ACCEPTS, a.values.base = memory.y, "x overlaps c.values");
}

static void check_sums(void) {
    INVALID(ADDS, b.columns = 4, "a is 2 x 3 but b is 2 x 4");
    INVALID(ADDS, b.values.dtype = UM_F64, "but b is f64");
    INVALID(ADD, out.columns = 4, "out is 2 x 4; the result is 2 x 3");
    INVALID(ADD, out.inner.shape[0] = out.values.shape[0] = 2, "the result has 3");
    INVALID(ADD, out.format = UM_COO, "out must be CSR");
    INVALID(ADD | PLAN_ACCEPTS, out.values.base = memory.a, "out.values overlaps a.values");
}

static void check_analyses(void) {
    INVALID(ADD, for_sum = NULL, "call um_sparse_add_analyze first");
    INVALID(ADD, for_sum = &fresh, "the analysis has not been made");
    INVALID(ADD, for_sum = &of_product, "not that of um_sparse_add_analyze");
    INVALID(ADD, flags = UM_ADD_INTERSECT, "not that of um_sparse_add_analyze");
    INVALID(MULTIPLY, of_product = of_sum, "not that of um_sparse_multiply_analyze");
    INVALID(MULTIPLY | ADD, a.flags = 0, "the analysis is not that of");
    INVALID(MULTIPLY, of_product.memory_bytes = 8, "the analysis has 8 bytes");
    INVALID(ANALYZE_MULTIPLY | PLAN_ACCEPTS, fresh.memory_bytes = 8, "the analysis has 8 bytes");
    INVALID(ANALYZE_ADD | PLAN_ACCEPTS, fresh.memory_offset_bytes = 4, "not aligned to 16 bytes");
}

int main(void) {
    for (int operation = 1; operation <= ANALYZE_ADD; operation *= 2) {
        reset();
        CHECK(invoke(operation, NULL) == UM_OK);
    }
    reset();
    check_shared();
    check_products();
    check_sums();
    check_analyses();
    return report_checks();
}
