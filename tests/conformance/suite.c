#include "suite.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* All ones is a NaN in every float type; the other garbage is finite. */
enum { NAN_GARBAGE = 0xff, FINITE_GARBAGE = 0x5a, ODD_THREADS = 3 };

static const char automatic[] = "auto";
static char reason[512];

/* A case's operands on the device, and the outputs of its latest run. */
typedef struct {
    placement placed[MAX_OPERANDS];
    um_tensor tensors[MAX_OPERANDS];
    host_array results[MAX_OPERANDS];
} stage;

bool fail_because(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    return false;
}

bool require_same_bits(const char *name, const host_array *found, const host_array *wanted) {
    int64_t at = found->dtype ? array_difference(found, wanted, 0) : -1;
    return at < 0 || fail_because("%s[%" PRId64 "] has bits %#" PRIx64 ", not %#" PRIx64, name, at,
                                  array_bits(found, at), array_bits(wanted, at));
}

bool judge_same_bits(const test_case *test, const host_array *results) {
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (!require_same_bits(test->operands[i].name, &results[i], &test->operands[i].array))
            return false;
    return true;
}

static void stage_open(stage *on, um_device device, const test_case *test, view_kind view) {
    *on = (stage){0};
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const test_operand *operand = &test->operands[i];
        on->placed[i] = placement_new(device, &operand->array, operand->role, view);
        on->tensors[i] = on->placed[i].tensor;
        if (operand->role == ROLE_INPUT)
            placement_write(&on->placed[i], NAN_GARBAGE);
        else if (operand->array.dtype)
            on->results[i] = array_new_like(&operand->array, operand->array.dtype);
    }
}

void free_results(host_array *results) {
    for (int i = 0; i < MAX_OPERANDS; i++)
        free(results[i].values);
}

static void stage_close(stage *on) {
    for (int i = 0; i < MAX_OPERANDS; i++)
        placement_free(&on->placed[i]);
    free_results(on->results);
}

static bool collect(const test_case *test, stage *on) {
    for (int i = 0; i < MAX_OPERANDS; i++) {
        bool is_input = test->operands[i].role == ROLE_INPUT;
        if (is_input ? placement_is_unchanged(&on->placed[i])
                     : placement_read(&on->placed[i], &on->results[i]))
            continue;
        placement_write(&on->placed[i], NAN_GARBAGE); /* so that the next kernel is not blamed */
        return fail_because("wrote %s %s", is_input ? "to" : "outside", test->operands[i].name);
    }
    return true;
}

static bool run_once(um_device device, const test_case *test, stage *on, um_call call,
                     uint8_t garbage) {
    um_plan plan = {.size = sizeof plan};
    if (test->invoke(test, on->tensors, &call, &plan) != UM_OK)
        return fail_because("planning failed: %s", um_last_error());
    if (call.kernel && strcmp(call.kernel, plan.kernel) != 0)
        return fail_because("the plan names kernel %s", plan.kernel);
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (test->operands[i].role != ROLE_INPUT)
            placement_write(&on->placed[i], garbage);
    call = workspace_add(device, call, plan.workspace_bytes, garbage);

    bool passed;
    if (test->invoke(test, on->tensors, &call, NULL) != UM_OK ||
        um_stream_wait(device, NULL) != UM_OK)
        passed = fail_because("%s", um_last_error());
    else if (!workspace_is_guarded(device, &call, garbage))
        passed = fail_because("wrote outside the workspace");
    else
        passed = collect(test, on);
    um_memory_free(device, call.workspace); /* after a device fault this fails too */
    return passed;
}

bool run_variant(const test_case *variant, const test_run *like, host_array *results) {
    stage on;
    stage_open(&on, like->device, variant, VIEW_DENSE);
    bool passed = run_once(like->device, variant, &on, like->call, NAN_GARBAGE);
    memcpy(results, on.results, sizeof on.results);
    memset(on.results, 0, sizeof on.results);
    stage_close(&on);
    return passed;
}

static void run_backwards(void *context, int32_t count, um_task task, void *argument) {
    while (count--)
        task(argument, count);
}

/* Nothing that differs here may change a bit: the view, the garbage, or the CPU's threads. */
static bool repeats(um_device device, const test_case *test, stage *on, um_call call,
                    const host_array *first) {
    call.threads = ODD_THREADS;
    call.parallel_for = run_backwards;
    if (!run_once(device, test, on, call, FINITE_GARBAGE))
        return false;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (test->operands[i].role == ROLE_INPUT)
            continue;
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "on a second, %s run, %s", view_name(test->view),
                 test->operands[i].name);
        if (!require_same_bits(name, &on->results[i], &first[i]))
            return false;
    }
    return true;
}

static bool matches(const test_suite *suite, int kernel, const char *case_name) {
    char name[2 * NAME_BYTES];
    snprintf(name, sizeof name, "%s/%s/%s", suite->operation, suite->kernels[kernel], case_name);
    return strstr(name, suite->filter);
}

static void record(test_suite *suite, int kernel, const char *case_name, bool passed) {
    suite->passed += passed;
    suite->failed += !passed;
    if (!passed)
        printf("FAIL %s/%s/%s: %s\n", suite->operation, suite->kernels[kernel], case_name, reason);
    fflush(stdout);
}

static void run_kernel(test_suite *suite, int kernel, const test_case *test, stage *dense,
                       stage *viewed) {
    const char *name = suite->kernels[kernel];
    um_call call = {sizeof call, test->flags, .kernel = name == automatic ? NULL : name};
    um_plan plan = {.size = sizeof plan};
    if (test->outgrows_reference && strcmp(name, "reference") == 0)
        return;
    if (call.kernel && test->invoke(test, dense->tensors, &call, &plan) == UM_UNSUPPORTED)
        return;
    if (suite->verbose) {
        printf("%s/%s/%s\n", suite->operation, name, test->name);
        fflush(stdout);
    }
    /* One run of the library's own choice is enough where it is also run by name. */
    bool passed = run_once(suite->device, test, dense, call, NAN_GARBAGE) &&
                  test->judge(test, dense->results);
    if (passed && (call.kernel || suite->kernel_count == 1)) {
        test_run run = {suite->device, call, dense->tensors, dense->results};
        passed = repeats(suite->device, test, viewed, call, dense->results) &&
                 (!test->cross_check || test->cross_check(test, &run));
    }
    suite->cases_run[kernel]++;
    record(suite, kernel, test->name, passed);
}

void suite_begin(test_suite *suite, const char *operation,
                 const char *(*kernel_name)(um_device, int32_t)) {
    int count = 0;
    while (kernel_name && count + 1 < MAX_KERNELS &&
           (suite->kernels[count] = kernel_name(suite->device, count)))
        count++;
    suite->kernels[count] = automatic;
    suite->kernel_count = count + 1;
    suite->operation = operation;
    memset(suite->cases_run, 0, sizeof suite->cases_run);
    if (kernel_name && kernel_name(suite->device, count))
        record(suite, count, "", fail_because("there are more kernels than MAX_KERNELS"));
}

bool suite_wants(const test_suite *suite, const char *case_name) {
    for (int kernel = 0; kernel < suite->kernel_count; kernel++)
        if (matches(suite, kernel, case_name))
            return true;
    return false;
}

bool suite_lacks_doubles(const test_suite *suite) {
    if (suite->device.backend != UM_OPENCL)
        return false;
    const um_tensor one = um_tensor_dense(NULL, suite->device, UM_F64, 0, NULL);
    return um_random_plan(&(um_generator){.size = sizeof(um_generator)},
                          &(um_distribution){sizeof(um_distribution), .kind = UM_RANDOM_UNIFORM},
                          &one, NULL, &(um_plan){.size = sizeof(um_plan)}) == UM_UNSUPPORTED;
}

void suite_run(test_suite *suite, test_case *test) {
    stage dense, viewed;
    stage_open(&dense, suite->device, test, VIEW_DENSE);
    stage_open(&viewed, suite->device, test, test->view);
    for (int kernel = 0; kernel < suite->kernel_count; kernel++)
        if (matches(suite, kernel, test->name))
            run_kernel(suite, kernel, test, &dense, &viewed);
    stage_close(&dense);
    stage_close(&viewed);
    for (int i = 0; i < MAX_OPERANDS; i++)
        free(test->operands[i].array.values);
}

void suite_end(test_suite *suite) {
    for (int kernel = 0; kernel < suite->kernel_count; kernel++) {
        if (suite->cases_run[kernel])
            printf("%s/%s: %d cases\n", suite->operation, suite->kernels[kernel],
                   suite->cases_run[kernel]);
        else if (matches(suite, kernel, ""))
            record(suite, kernel, "", fail_because("no case fits this kernel"));
    }
}

void run_reference(const test_case *test, const host_array *arrays) {
    um_tensor tensors[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++)
        tensors[i] = array_tensor(&arrays[i]);
    um_call call = {.size = sizeof call, .kernel = "reference"};
    um_plan plan = {.size = sizeof plan};
    require_ok(test->invoke(test, tensors, &call, &plan));
    call.workspace = allocate_zeroed(plan.workspace_bytes);
    call.workspace_bytes = plan.workspace_bytes;
    require_ok(test->invoke(test, tensors, &call, NULL));
    free(call.workspace);
}
