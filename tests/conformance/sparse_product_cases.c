/* The cases of SpGEMM. */
#include "sparse_product.h"

/* Columns: a's pattern, rows, columns and entries to a row; b's pattern, columns and entries. */
static const product_case layout_cases[] = {
    {PATTERN_EMPTY, 0, 4, 0, PATTERN_DENSE, 3},
    {PATTERN_EMPTY, 5, 0, 0, PATTERN_EMPTY, 7, 0, ADDEND},
    {PATTERN_DENSE, 3, 4, 0, PATTERN_EMPTY, 0},
    {PATTERN_DENSE, 3, 4, 0, PATTERN_EMPTY, 6, 0, SCALED},
    {PATTERN_EMPTY, 9, 4, 0, PATTERN_DENSE, 6, 0, UNREAD_ADDEND},
    {PATTERN_DENSE, 1, 1, 0, PATTERN_DENSE, 1},
    {PATTERN_UNIFORM, 30, 20, 4, PATTERN_UNIFORM, 25, 3, SCALED},
    {PATTERN_EMPTY_ROWS, 40, 90, 5, PATTERN_EMPTY_ROWS, 33, 6, SCALED | ADDEND},
    {PATTERN_STENCIL, 49, 49, 0, PATTERN_STENCIL, 49, 0, ADDEND},
    {PATTERN_POWER_LAW, 30, 200, 4, PATTERN_POWER_LAW, 150, 4, UNREAD_ADDEND},
    {PATTERN_BANDED, 20, 20, 3, PATTERN_BANDED, 40, 14},
    {PATTERN_UNIFORM, 12, 300, 6, PATTERN_UNIFORM, 40, 2, 0, 14},
    {PATTERN_UNIFORM, 4, 9, 3, PATTERN_UNIFORM, 9, 2, ADDEND, 29},
};

/* Between them they reach every way of adding up a row. */
static const product_case way_cases[] = {
    {PATTERN_STENCIL, 400, 400, 0, PATTERN_STENCIL, 400},
    {PATTERN_BANDED, 40, 40, 9, PATTERN_BANDED, 70, 30},  /* merged in several turns */
    {PATTERN_BANDED, 12, 60, 70, PATTERN_BANDED, 99, 45}, /* hashed */
    {PATTERN_BANDED, 3, 9, 4, PATTERN_DENSE, 512},        /* as wide as the table */
    {PATTERN_BANDED, 12, 60, 70, PATTERN_BANDED, 99, 45, 0, 5},
    {PATTERN_BANDED, 9, 20, 12, PATTERN_UNIFORM, 5000, 24}, /* and nearly too many columns */
    {PATTERN_BANDED, 5, 9, 4, PATTERN_DENSE, 400, 0, 0, 1}, /* and too many */
    {PATTERN_UNIFORM, 270, 3000, 4, PATTERN_UNIFORM, 1000, 3, 0, 12}, /* batches */
    {PATTERN_UNIFORM, 12, 900, 60, PATTERN_UNIFORM, 60, 4},           /* with long sums */
    {PATTERN_UNIFORM, 9, 900, 20, PATTERN_UNIFORM, 4000, 9, CLUSTERED, 20},
    {PATTERN_DENSE, 2, 60, 0, PATTERN_UNIFORM, 100000, 100}, /* pieces that fit a sort */
    {PATTERN_DENSE, 1, 50, 0, PATTERN_UNIFORM, 8000, 150, CLUSTERED, 8}, /* or should have */
    {PATTERN_DENSE, 2, 1500, 0, PATTERN_UNIFORM, 300, 8},                /* crowded ones */
    {PATTERN_DENSE, 1, 1100, 0, PATTERN_UNIFORM, 1100000, 62},           /* in several windows */
    {PATTERN_DENSE, 2, 1100, 0, PATTERN_EMPTY_ROWS, 1, 1},
    {PATTERN_DENSE, 2, 600, 0, PATTERN_EMPTY, 9},
    {PATTERN_UNIFORM, 3, 400, 150, PATTERN_UNIFORM, 120, 1, CLUSTERED, 40},
};

static const product_case full_cases[] = {
    {PATTERN_STENCIL, 60000, 60000, 0, PATTERN_STENCIL, 60000},
    {PATTERN_BANDED, 1500, 1500, 33, PATTERN_BANDED, 1500, 33},
    {PATTERN_BANDED, 700, 700, 12, PATTERN_UNIFORM, 9000, 36, ADDEND},
    {PATTERN_UNIFORM, 5000, 5000, 16, PATTERN_UNIFORM, 5000, 16, SCALED, 9},
    {PATTERN_POWER_LAW, 20000, 20000, 5, PATTERN_POWER_LAW, 20000, 5, 0, 7},
    {PATTERN_POWER_LAW, 9000, 50000, 8, PATTERN_UNIFORM, 50000, 8, CLUSTERED | ADDEND, 12},
    {PATTERN_DENSE, 600, 1, 0, PATTERN_DENSE, 4200}, /* more pieces than the analysis holds */
    {PATTERN_DENSE, 3, 40000, 0, PATTERN_UNIFORM, 5, 2},
    {PATTERN_DENSE, 2, 3000, 0, PATTERN_UNIFORM, 30000, 40, CLUSTERED, 22},
};

static const product_case vast_cases[] = {
    {PATTERN_DENSE, 1400, 1400, 0, PATTERN_DENSE, 1400, 0, ALL_ONES},
    {PATTERN_DENSE, 70000, 1, 0, PATTERN_DENSE, 70000, 0, ONLY_COUNTED},
};

static const char *kernel_name(um_device device, int32_t index) {
    return um_sparse_kernel_name(device, UM_SPARSE_PRODUCT, index);
}

void test_sparse_product(test_suite *suite) {
    suite_begin(suite, "sparse_product", kernel_name);
    for (int i = 0; i < UM_COUNT(layout_cases) * (suite->full ? 12 : 1); i++)
        run_product_case(suite, layout_cases[i % UM_COUNT(layout_cases)], i, false);
    for (int i = 0; i < UM_COUNT(way_cases) * (suite->full ? 4 : 1); i++)
        run_product_case(suite, way_cases[i % UM_COUNT(way_cases)], i, true);
    for (int i = 0; suite->full && i < UM_COUNT(full_cases); i++)
        run_product_case(suite, full_cases[i], i % 3 ? 4 * i : i, true);
    for (int i = 0; suite->full && i < UM_COUNT(vast_cases); i++)
        run_product_case(suite, vast_cases[i], 0, true);
    suite_end(suite);
}
