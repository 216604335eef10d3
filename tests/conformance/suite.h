/* Runs one case of an operation on each kernel, and makes the checks that all operations share. */
#ifndef UM_TESTS_SUITE_H
#define UM_TESTS_SUITE_H

#include "placement.h"

#define MAX_KERNELS 64
#define MAX_OPERANDS 20
#define NAME_BYTES 256
#define REFERENCE_WORK (1 << 20) /* the most values or multiply-adds for a reference kernel */

typedef struct {
    um_device device;
    const char *filter;
    bool full, verbose;
    int passed, failed;
    /* Of the operation in hand. The last kernel is the library's own choice. */
    const char *operation, *kernels[MAX_KERNELS];
    int kernel_count, cases_run[MAX_KERNELS];
} test_suite;

typedef struct {
    const char *name;
    operand_role role;
    host_array array; /* an output's may hold the right answer, for its judge */
} test_operand;

/* A kernel's dense run of a case. */
typedef struct {
    um_device device;
    um_call call;
    const um_tensor *tensors;
    const host_array *results;
} test_run;

typedef struct test_case test_case;
struct test_case {
    char name[NAME_BYTES];
    test_operand operands[MAX_OPERANDS];
    view_kind view;          /* of the second run; the first is dense */
    bool outgrows_reference; /* the reference kernel would take too long */
    uint32_t flags;          /* of the call */
    const void *details;     /* the operation's own */
    /* Plans if `plan` is given, and runs otherwise. Tensors are in the order of the operands. */
    um_status (*invoke)(const test_case *self, const um_tensor *tensors, const um_call *call,
                        um_plan *plan);
    /* Judges the outputs, which have their operands' places in `results`. */
    bool (*judge)(const test_case *self, const host_array *results);
    /* If given, compares a run that passed with further ones. */
    bool (*cross_check)(const test_case *self, const test_run *run);
};

/* `kernel_name` is NULL for an operation that offers no choice of kernel. */
void suite_begin(test_suite *suite, const char *operation,
                 const char *(*kernel_name)(um_device, int32_t));
/* Whether the filter lets any kernel run the case of this name. */
bool suite_wants(const test_suite *suite, const char *case_name);
/* As Intel's Arc does. */
bool suite_lacks_doubles(const test_suite *suite);
/* Runs the case and frees its arrays. */
void suite_run(test_suite *suite, test_case *test);
/* Fails the kernels that no case fitted. */
void suite_end(test_suite *suite);

/* Runs a changed copy of a case as `like` ran, with the same guards. Always free the results. */
bool run_variant(const test_case *variant, const test_run *like, host_array *results);
void free_results(host_array *results);

/* Runs the case on the CPU's reference kernel, with `arrays` in the operands' places. */
void run_reference(const test_case *test, const host_array *arrays);

/* Records why the test in hand fails, and returns false. */
__attribute__((format(printf, 1, 2))) bool fail_because(const char *format, ...);
bool require_same_bits(const char *name, const host_array *found, const host_array *wanted);
/* A judge, for cases whose output operands hold the right answers. */
bool judge_same_bits(const test_case *test, const host_array *results);

void test_random(test_suite *suite);
void test_stochastic(test_suite *suite);
void test_covariance(test_suite *suite);
void test_quantize(test_suite *suite);
void test_dequantize(test_suite *suite);
void test_cast(test_suite *suite);
void test_swizzle(test_suite *suite);
void test_blockwise(test_suite *suite);
void test_optimizer(test_suite *suite);
void test_linear(test_suite *suite);
void test_int8_codec(test_suite *suite);
void test_int8_linear(test_suite *suite);
void test_route(test_suite *suite);
void test_grouped_linear(test_suite *suite);
void test_moe(test_suite *suite);
void test_decoder(test_suite *suite);
void test_sparse_check(test_suite *suite);
void test_sparse_structure(test_suite *suite);
void test_sparse_scale(test_suite *suite);
void test_sparse_multiply(test_suite *suite);
void test_sparse_sample(test_suite *suite);
void test_sparse_add(test_suite *suite);
void test_sparse_product(test_suite *suite);
void test_sparse_solve(test_suite *suite);
void test_sparse_factor(test_suite *suite);

#endif
