/* The refusals of SpGEMM, and the size of what it asks for. */
#include <stdlib.h>

#include "refusal.h"

enum { ANALYZE = 1, PRODUCT = 2, BOTH = ANALYZE | PRODUCT };
enum { ROWS = 3, ENTRIES = 5, RESULT_ENTRIES = 6 };

static int32_t pointers[] = {0, 1, 3, 5}, indices[] = {0, 0, 1, 1, 2};
static float entries[] = {4, 1, 1, 1, 4};

static struct {
    _Alignas(16) char analysis[1024];
    int32_t pointers[ROWS + 1], indices[RESULT_ENTRIES];
    float values[RESULT_ENTRIES];
} memory;

static _Alignas(16) char workspace[1 << 16], kept[1024];
static um_call call;
static um_sparse a, b, d, out;
static const um_sparse *addend;
static um_scalar alpha, beta;
static um_sparse_analysis fresh, made;
static const um_sparse_analysis *used;

static um_sparse csr(int64_t rows, int64_t columns, int64_t count, int32_t index_dtype, void *outer,
                     void *inner, void *values) {
    return (um_sparse){.size = sizeof(um_sparse),
                       .flags = UM_SPARSE_CANONICAL,
                       .format = UM_CSR,
                       .rows = rows,
                       .columns = columns,
                       .outer = TENSOR(outer, index_dtype, rows + 1),
                       .inner = TENSOR(inner, index_dtype, count),
                       .values = TENSOR(values, UM_F32, count)};
}

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    call =
        (um_call){.size = sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace};
    a = b = d = csr(ROWS, ROWS, ENTRIES, UM_I32, pointers, indices, entries);
    out = csr(ROWS, ROWS, RESULT_ENTRIES, UM_I32, memory.pointers, memory.indices, memory.values);
    addend = &d;
    alpha = beta = (um_scalar){1, 0};
    fresh = made = (um_sparse_analysis){
        .size = sizeof fresh, .memory = memory.analysis, .memory_bytes = sizeof memory.analysis};
    made.memory = kept;
    used = &made;
    CHECK(um_sparse_product_analyze(&a, &b, addend, &made, &call) == UM_OK);
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    if (operation == ANALYZE)
        return plan ? um_sparse_product_analyze_plan(&a, &b, addend, &fresh, &call, plan)
                    : um_sparse_product_analyze(&a, &b, addend, &fresh, &call);
    return plan ? um_sparse_product_plan(alpha, &a, &b, beta, addend, used, &out, &call, plan)
                : um_sparse_product(alpha, &a, &b, beta, addend, used, &out, &call);
}

static void check_inputs(void) {
    INVALID(BOTH, a.columns = 4, "a has 4 columns but b has 3 rows");
    INVALID(BOTH, b.columns = 4, "d is 3 x 3; the product is 3 x 4");
    INVALID(BOTH, b.values.dtype = UM_F64, "b is f64 with i32 indices but a is f32");
    INVALID(BOTH, d.outer.dtype = d.inner.dtype = UM_I64, "d is f32 with i64 indices");
    INVALID(BOTH, d.format = 0, "d.format=0");
    INVALID(PRODUCT, alpha.imaginary = 2, "alpha has an imaginary part");
    INVALID(PRODUCT, beta.imaginary = 2, "beta has an imaginary part");
    INVALID(BOTH | PLAN_ACCEPTS, call.workspace_bytes = 16, "the workspace has 16 bytes");
}

static void check_analysis_and_result(void) {
    INVALID(PRODUCT, used = NULL, "call um_sparse_product_analyze first");
    INVALID(PRODUCT, used = &fresh, "the analysis has not been made");
    INVALID(PRODUCT, addend = NULL, "the analysis is not that of");
    INVALID(PRODUCT, b.format = UM_CSC, "the analysis is not that of");
    INVALID(ANALYZE | PLAN_ACCEPTS, fresh.memory_bytes = 8, "the analysis has 8 bytes");
    INVALID(PRODUCT, out.format = UM_CSC, "out must be CSR");
    INVALID(PRODUCT, out.columns = 4, "out is 3 x 4; the result is 3 x 3");
    INVALID(PRODUCT, out.inner.shape[0] = out.values.shape[0] = 5, "the result has 6");
    INVALID(PRODUCT, out.values.dtype = UM_F64, "out.values is f64");
    INVALID(PRODUCT | PLAN_ACCEPTS, b.values.base = memory.values, "out.values overlaps b.values");
}

/* A column of ones times a row of them. */
static void check_result_past_32_bits(void) {
    enum { N = 50000 };
    static int32_t counting[N + 1], zeros[N], ends[] = {0, N};
    static float ones[N];
    for (int32_t i = 0; i <= N; i++)
        counting[i] = i;
    a = csr(N, 1, N, UM_I32, counting, zeros, ones);
    b = csr(1, N, N, UM_I32, ends, counting, ones);
    addend = NULL;
    call.threads = 2;
    um_plan plan = {.size = sizeof plan};
    CHECK(um_sparse_product_analyze_plan(&a, &b, NULL, &made, &call, &plan) == UM_OK);
    CHECK(plan.workspace_bytes + made.memory_bytes < 100 * N);
    call.workspace = malloc((size_t)(call.workspace_bytes = plan.workspace_bytes));
    made.memory = malloc((size_t)made.memory_bytes);
    CHECK(um_sparse_product_analyze(&a, &b, NULL, &made, &call) == UM_OK);
    CHECK(made.entries == (int64_t)N * N);

    out = csr(N, N, made.entries, UM_I64, NULL, NULL, NULL);
    CHECK(invoke(PRODUCT, &plan) == UM_OK && plan.workspace_bytes < 100 * N);
    out.outer.dtype = out.inner.dtype = UM_I32;
    REFUSED(invoke(PRODUCT, NULL), UM_INVALID, "too large for i32 indices; use i64");
    out.inner.shape[0] = out.values.shape[0] = (int32_t)(made.entries & INT32_MAX);
    REFUSED(invoke(PRODUCT, NULL), UM_INVALID, "2500000000 entries, too many for i32");
    free(call.workspace);
    free(made.memory);
    reset();
}

static void check_memory_ignores_columns(void) {
    a = csr(ROWS, ROWS, ENTRIES, UM_I64, NULL, NULL, NULL);
    b = csr(ROWS, (int64_t)1 << 40, ENTRIES, UM_I64, NULL, NULL, NULL);
    addend = NULL;
    um_plan plan = {.size = sizeof plan};
    CHECK(invoke(ANALYZE, &plan) == UM_OK && plan.workspace_bytes + fresh.memory_bytes < 1 << 14);
    reset();
}

int main(void) {
    reset();
    check_inputs();
    check_analysis_and_result();
    check_result_past_32_bits();
    check_memory_ignores_columns();
    CHECK(invoke(PRODUCT, NULL) == UM_OK);
    static const float wanted[] = {20, 6, 2, 1, 6, 20};
    for (int i = 0; i < RESULT_ENTRIES; i++)
        CHECK(memory.values[i] == wanted[i]);
    return report_checks();
}
