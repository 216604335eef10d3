/* The cases of conversion and compression. */
#include "sparse_structure.h"

enum { MESSY = WITH_DUPLICATES | WITH_SHUFFLING | WITH_STORED_ZEROS };

static structure_case numbered(operation does, matrix_spec spec, int number) {
    static const view_kind views[] = {VIEW_DENSE, VIEW_SHIFTED, VIEW_TRANSPOSED, VIEW_GAPPED,
                                      VIEW_REVERSED};
    static const uint32_t orders[] = {0, SORTED, GROUPED, GROUPED | SORTED};
    static const int64_t bands[][2] = {{-3, 5}, {0, INT64_MAX}, {INT64_MIN, -1}, {2, 1}, {0, 0}};
    const int64_t *band = bands[number / 8 % UM_COUNT(bands)];
    structure_case made = {
        does, spec, layout_numbered(number),
        .out_layout = {UM_CSR + number / 3 % 3, 0, number / 2 % 3 ? UM_I32 : UM_I64},
        .view = views[number / 2 % UM_COUNT(views)]};
    if (does == CONVERT)
        made.out_flags = orders[number / 9 % UM_COUNT(orders)];
    if (does == COMPRESS)
        made.rule = (um_compress_rule){sizeof made.rule, (uint32_t)(number + number / 8) % 8,
                                       number % 5 < 2 ? 0 : number % 5 - 1, band[0], band[1]};
    return made;
}

/* Several tiles, several digits, and long runs of empty lines are all among these. */
static const matrix_spec small_specs[] = {
    {PATTERN_EMPTY, 0, 0},
    {PATTERN_EMPTY, 0, 7},
    {PATTERN_EMPTY, 70, 3},
    {PATTERN_DENSE, 1, 1},
    {PATTERN_DENSE, 33, 1, 0, MESSY},
    {PATTERN_DENSE, 16, 16},
    {PATTERN_UNIFORM, 37, 64, 5, MESSY},
    {PATTERN_UNIFORM, 64, 31, 4, WITH_DUPLICATES},
    {PATTERN_BANDED, 256, 256, 15, WITH_STORED_ZEROS},
    {PATTERN_EMPTY_ROWS, 700, 40, 2, MESSY},
    {PATTERN_POWER_LAW, 9, 4100, 8, WITH_SHUFFLING},
};

static const matrix_spec large_specs[] = {
    {PATTERN_STENCIL, 67600, 67600},
    {PATTERN_POWER_LAW, 10000, 150000, 8, MESSY},
    {PATTERN_EMPTY_ROWS, 300000, 2000, 1, WITH_DUPLICATES},
};

static void run_family(test_suite *suite, operation does, int rounds) {
    const bool has_dense = does == TO_DENSE || does == FROM_DENSE;
    int number = 0;
    for (int round = 0; round < rounds * (suite->full ? 5 : 1); round++) {
        for (int i = 0; i < UM_COUNT(small_specs); i++)
            structure_run(suite, numbered(does, small_specs[i], number++));
        number++; /* or a spec would always meet the same promises */
        number += round % 2;
    }
    for (int i = 0; suite->full && i < 2 * UM_COUNT(large_specs); i++) {
        const matrix_spec wide = {PATTERN_POWER_LAW, 500 + i, 1100, 40, i % 2 ? MESSY : 0};
        structure_run(suite, numbered(does, has_dense ? wide : large_specs[i / 2], 4 * i + 7));
    }
}

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_STRUCTURE, index);
}

/* Neither time nor memory may follow a dimension that has no pointers. */
static void run_wide(test_suite *suite, operation does, int64_t columns) {
    const matrix_spec spec = {PATTERN_UNIFORM, 3, columns, 20, MESSY};
    const matrix_layout layouts[] = {{UM_CSR, UM_F32, UM_I64, .padded = true},
                                     {UM_COO, UM_C64, UM_I64, AS_ADJOINT, .padded = true}};
    for (int i = 0; i < UM_COUNT(layouts); i++)
        structure_run(suite, (structure_case){does,
                                              spec,
                                              layouts[i],
                                              {i ? UM_CSR : UM_COO, 0, UM_I64},
                                              SORTED,
                                              {sizeof(um_compress_rule), does == COMPRESS}});
}

static void run_transposition(test_suite *suite, matrix_spec spec, bool padded) {
    structure_run(suite, (structure_case){CONVERT,
                                          spec,
                                          {UM_CSR, UM_F32, UM_I32, .padded = padded},
                                          {UM_CSC, 0, UM_I32},
                                          SORTED});
}

/* Where a tile's indices lie near each other a GPU makes one pass. The last two miss that: by the
 * buckets to a tile, and if large, by the tiles to a bucket. */
static void run_near(test_suite *suite, int64_t side) {
    const int64_t rows = side * side;
    const matrix_spec stencil = {PATTERN_STENCIL, rows, rows};
    const matrix_spec band = {PATTERN_BANDED, rows / 4, rows / 4 + 300, 17, WITH_DUPLICATES};
    structure_run(suite, (structure_case){CONVERT,
                                          stencil,
                                          {UM_CSR, UM_F32, UM_I32, .padded = true},
                                          {UM_CSC, 0, UM_I32},
                                          .has_clusters = true});
    structure_run(
        suite, (structure_case){
                   CONVERT, band, {UM_CSC, UM_C128, UM_I64, .padded = true}, {UM_CSR, 0, UM_I64}});
    structure_run(suite,
                  (structure_case){CONVERT, band, {UM_COO, UM_F64, UM_I32}, {UM_CSC, 0, UM_I32}});
    run_transposition(suite, (matrix_spec){PATTERN_UNIFORM, rows, 4200, 5}, false);
    run_transposition(suite, (matrix_spec){PATTERN_UNIFORM, rows, 4096, 5}, false);
}

void test_sparse_structure(test_suite *suite) {
    suite_begin(suite, "sparse_convert", kernel_name);
    run_family(suite, CONVERT, 6);
    run_wide(suite, CONVERT, ((int64_t)1 << 31) + 8);
    run_wide(suite, CONVERT, (int64_t)1 << 48);
    run_transposition(suite, (matrix_spec){PATTERN_EMPTY_ROWS, 9000, 1 << 17, 2}, true);
    for (int32_t format = UM_CSR; format <= UM_COO; format++) /* from mostly empty lines */
        structure_run(suite, (structure_case){CONVERT,
                                              {PATTERN_UNIFORM, 9, 70000, 20},
                                              {UM_CSC, UM_F32, UM_I32, .padded = true},
                                              {format, 0, UM_I32}});
    run_near(suite, suite->full ? 352 : 72);
    if (suite->full) {
        run_transposition(suite, (matrix_spec){PATTERN_POWER_LAW, 400000, 1 << 22, 6}, true);
        run_transposition(suite, (matrix_spec){PATTERN_DENSE, 1100000, 1}, false);
    }
    suite_end(suite);
    suite_begin(suite, "sparse_compress", kernel_name);
    run_family(suite, COMPRESS, 4);
    run_wide(suite, COMPRESS, ((int64_t)1 << 31) + 8);
    if (suite->full)
        structure_run(
            suite, numbered(COMPRESS,
                            (matrix_spec){PATTERN_BANDED, 70000, 70000, 31, WITH_STORED_ZEROS}, 2));
    suite_end(suite);
    suite_begin(suite, "sparse_to_dense", kernel_name);
    run_family(suite, TO_DENSE, 2);
    suite_end(suite);
    suite_begin(suite, "sparse_from_dense", kernel_name);
    run_family(suite, FROM_DENSE, 2);
    suite_end(suite);
}
