/* The refusals of the operations on a sparse matrix's structure. */
#include <math.h>

#include "refusal.h"

enum { CHECKS = 1, CONVERT = 2, ANALYZE = 4, COMPRESS = 8, TO_DENSE = 16 };
enum { ANALYZE_DENSE = 32, FROM_DENSE = 64, SCALE = 128 };
enum { WITH_A = CHECKS | CONVERT | ANALYZE | COMPRESS | TO_DENSE };
enum { WITH_OUT = CONVERT | COMPRESS | FROM_DENSE };
enum { ROWS = 2, COLUMNS = 3, ENTRIES = 3 };

static struct {
    int32_t pointers[ROWS + 1], indices[ENTRIES];
    float values[ENTRIES], dense[ROWS * COLUMNS];
} memory;

static int32_t pointers[ROWS + 1], indices[ENTRIES];
static float values[ENTRIES] = {1, 2, 3}, elements[ROWS * COLUMNS] = {1, 0, 2, 0, 3, 0};
static um_sparse a, out;
static um_tensor dense, dense_out;
static um_compress_rule rule;
static um_sparse_analysis selection, counts;
static um_scalar alpha;
static uint32_t flags;
static int32_t format;
static um_call call;

static um_status invoke(int operation, um_plan *plan) {
    if (operation == CHECKS)
        return plan ? um_sparse_check_plan(&a, NULL, &call, plan)
                    : um_sparse_check(&a, NULL, &call);
    if (operation == CONVERT)
        return plan ? um_sparse_convert_plan(&a, &out, &call, plan)
                    : um_sparse_convert(&a, &out, &call);
    if (operation == ANALYZE)
        return plan ? um_sparse_compress_analyze_plan(&a, &rule, &selection, &call, plan)
                    : um_sparse_compress_analyze(&a, &rule, &selection, &call);
    if (operation == COMPRESS)
        return plan ? um_sparse_compress_plan(&a, &rule, &selection, &out, &call, plan)
                    : um_sparse_compress(&a, &rule, &selection, &out, &call);
    if (operation == TO_DENSE)
        return plan ? um_sparse_to_dense_plan(&a, &dense_out, &call, plan)
                    : um_sparse_to_dense(&a, &dense_out, &call);
    if (operation == ANALYZE_DENSE)
        return plan ? um_sparse_from_dense_analyze_plan(&dense, format, &counts, &call, plan)
                    : um_sparse_from_dense_analyze(&dense, format, &counts, &call);
    if (operation == FROM_DENSE)
        return plan ? um_sparse_from_dense_plan(&dense, &counts, &out, &call, plan)
                    : um_sparse_from_dense(&dense, &counts, &out, &call);
    return plan ? um_sparse_scale_plan(alpha, &dense, flags, &dense_out, &call, plan)
                : um_sparse_scale(alpha, &dense, flags, &dense_out, &call);
}

static um_sparse csr_of(int32_t *outer, int32_t *inner, float *numbers) {
    return (um_sparse){.size = sizeof(um_sparse),
                       .format = UM_CSR,
                       .rows = ROWS,
                       .columns = COLUMNS,
                       .outer = TENSOR(outer, UM_I32, ROWS + 1),
                       .inner = TENSOR(inner, UM_I32, ENTRIES),
                       .values = TENSOR(numbers, UM_F32, ENTRIES)};
}

static void reset(void) {
    static _Alignas(16) char workspace[4096], analyses[2][1024];
    memset(&memory, FILLER, sizeof memory);
    memcpy(pointers, (int32_t[]){0, 2, 3}, sizeof pointers);
    memcpy(indices, (int32_t[]){2, 0, 1}, sizeof indices);
    a = csr_of(pointers, indices, values);
    out = csr_of(memory.pointers, memory.indices, memory.values);
    dense = TENSOR(elements, UM_F32, ROWS, COLUMNS);
    dense_out = TENSOR(memory.dense, UM_F32, ROWS, COLUMNS);
    rule = (um_compress_rule){.size = sizeof rule,
                              .flags = UM_COMPRESS_SUM_DUPLICATES | UM_COMPRESS_DROP_SMALL};
    selection = counts = (um_sparse_analysis){
        .size = sizeof counts, .memory = analyses[0], .memory_bytes = sizeof analyses[0]};
    counts.memory = analyses[1];
    alpha = (um_scalar){1, 0};
    flags = 0;
    format = UM_CSR;
    call =
        (um_call){.size = sizeof call, .workspace = workspace, .workspace_bytes = sizeof workspace};
    CHECK(invoke(ANALYZE, NULL) == UM_OK && invoke(ANALYZE_DENSE, NULL) == UM_OK);
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static void check_matrices(void) {
    INVALID(WITH_A, a.format = 4, "a.format=4 is none of");
    INVALID(WITH_A, a.rows = 3, "a.outer has shape [3]; it must be [4]");
    INVALID(WITH_A, a.inner.dtype = UM_I64, "both i32 or both i64");
    INVALID(WITH_A, a.columns = ((int64_t)1 << 31) + 8, "too large for i32 indices");
    INVALID(WITH_OUT, out.columns = 4, "out is 2 x 4; the result is 2 x 3");
    INVALID(WITH_OUT, out.inner.shape[0] = out.values.shape[0] = 2, "room for 2 entries");
    INVALID(WITH_OUT, out.values.dtype = UM_F64, "out.values is f64");
    INVALID(CONVERT | COMPRESS | PLAN_ACCEPTS, out.inner = a.inner, "out.inner overlaps a.inner");
    INVALID(COMPRESS, out.format = UM_COO, "out.format=3 must be that of a, 1");
    out.flags = UM_SPARSE_SORTED;
    INVALID(CONVERT | ANALYZE | TO_DENSE | PLAN_ACCEPTS, call.workspace_bytes = 16,
            "the workspace has 16 bytes");
}

static void check_structure(void) {
    const int checks = CHECKS | PLAN_ACCEPTS;
    INVALID(checks, pointers[0] = 1, "the pointer at position 0 is 1; it must be 0");
    INVALID(checks, pointers[2] = 1, "the pointer at position 2 decreases, from 2 to 1");
    INVALID(checks, pointers[2] = 4, "the pointer at position 2 is 4, past the 3 entries");
    INVALID(checks, indices[1] = 3, "column index at position 1 is 3, out of range for 3 columns");
    a = um_sparse_transposed(&a);
    INVALID(checks, indices[2] = -1, "row index at position 2 is -1, out of range for 3 rows");
    INVALID(checks, a.format = UM_COO, "row index at position 1 is 2, out of range for 2 rows");
}

static void check_analyses(void) {
    INVALID(ANALYZE | COMPRESS, rule.flags = 8, "rule.flags=0x8 has unknown bits");
    INVALID(ANALYZE | COMPRESS, rule.tolerance = -1, "rule.tolerance=-1 must be 0 or more");
    INVALID(ANALYZE | COMPRESS, rule.tolerance = NAN, "must be 0 or more");
    INVALID(COMPRESS, rule.tolerance = 2, "not that of um_sparse_compress_analyze");
    INVALID(COMPRESS, selection = counts, "not that of um_sparse_compress_analyze");
    INVALID(COMPRESS, selection.memory_bytes = 8, "the analysis has 8 bytes");
    INVALID(FROM_DENSE, out.format = UM_COO, "not that of um_sparse_from_dense_analyze");
    INVALID(FROM_DENSE, counts = (um_sparse_analysis){.size = sizeof counts}, "has not been made");
    REFUSED(um_sparse_compress(&a, &rule, NULL, &out, &call), UM_INVALID, "analysis is a null");
    REFUSED(um_sparse_compress(&a, NULL, &selection, &out, &call), UM_INVALID, "rule is a null");
    REFUSED(um_sparse_from_dense(&dense, NULL, &out, &call), UM_INVALID, "analysis is a null");
}

static void check_dense(void) {
    INVALID(TO_DENSE | SCALE, dense_out.shape[1] = 2, "out has shape [2, 2]; it must be [2, 3]");
    INVALID(TO_DENSE, dense_out.dtype = UM_F64, "out is f64 but the matrix is f32");
    INVALID(TO_DENSE | SCALE, dense_out.strides[0] = 0, "its elements overlap");
    INVALID(ANALYZE_DENSE | FROM_DENSE, dense.ndim = 1, "it must have 2 dimensions");
    INVALID(ANALYZE_DENSE | FROM_DENSE | SCALE, dense.dtype = UM_F16, "is f16; it must be f32");
    INVALID(ANALYZE_DENSE, format = 0, "format=0 is none of");
    INVALID(SCALE, flags = UM_CONJUGATE_Y, "flags=0x2 has unknown bits");
    INVALID(SCALE, alpha.imaginary = 2, "alpha has an imaginary part of 2");
    INVALID(SCALE, dense_out.dtype = UM_I32, "out is i32, so x must be i32 or i64");
    dense.dtype = dense_out.dtype = UM_I32;
    INVALID(SCALE, alpha.real = 2, "and alpha 1, not i32 and 2");
}

int main(void) {
    reset();
    check_matrices();
    check_structure();
    check_analyses();
    check_dense();
    return report_checks();
}
