#include "routing.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bounds.h"

routing_text routing_describe(routing how) {
    static const char *const patterns[] = {"",         "even", "skewed",  "oneexpert",
                                           "repeated", "wild", "noexpert"};
    static const char *const laws[] = {"", "-nanapart", "-halves", "-workspace"};
    routing_text out;
    snprintf(out.text, sizeof out.text, "e%" PRId64 "-top%" PRId64 "-%s-%s%s", how.experts,
             how.top_k, patterns[how.pattern], um_dtype_name(how.id_dtype), laws[how.law]);
    return out;
}

/* The last two are in range once cut to 32 bits. */
int64_t id_of_no_expert(int64_t experts, int32_t dtype, int64_t turn) {
    const int64_t ids[] = {-1, experts, INT32_MIN, INT32_MAX, (1ll << 32) + 1, INT64_MIN};
    return ids[turn % (dtype == UM_I64 ? 6 : 4)];
}

static int64_t skewed_id(int64_t experts, random_source *random) {
    float draw = random_between(random, 0, 1);
    int64_t odd_ids = (experts - 1) / 2;
    return 1 + 2 * (int64_t)(draw * draw * draw * (float)odd_ids);
}

host_array routing_ids(routing how, int64_t tokens, random_source *random) {
    host_array ids = array_new(how.id_dtype, 2, (int64_t[]){tokens, how.top_k});
    int64_t wild = 0, id = 0;
    for (int64_t pair = 0; pair < ids.count; pair++) {
        if (how.pattern == IDS_NO_EXPERT ||
            (how.pattern == IDS_WILD && (pair / how.top_k == 2 || !random_below(random, 3))))
            id = id_of_no_expert(how.experts, how.id_dtype, wild++);
        else if (how.pattern == IDS_SKEWED)
            id = skewed_id(how.experts, random);
        else if (how.pattern == IDS_ONE_EXPERT)
            id = how.experts / 2;
        else if (how.pattern != IDS_REPEATED || pair % how.top_k == 0)
            id = random_below(random, how.experts);
        array_set_integer(&ids, pair, id);
    }
    return ids;
}

int64_t expert_of(routing how, const host_array *ids, int64_t pair) {
    int64_t id = array_integer(ids, pair);
    return id >= 0 && id < how.experts ? id : -1;
}

static host_array slices(host_array array, int64_t first, int64_t count) {
    int64_t each = array.count / array.shape[0];
    array.values = (char *)array.values + first * each * um_dtype_bytes(array.dtype);
    array.shape[0] = count;
    array.count = count * each;
    return array;
}

static bool is_output(const test_case *test, int operand) {
    return test->operands[operand].role == ROLE_OUTPUT;
}

static bool is_poisoned(int64_t token) { return token % 5 == 2; }

static bool token_is_apart(routing how, const host_array *ids, int64_t token,
                           const host_array *found, const host_array *clean) {
    host_array row = slices(*found, token, 1), clean_row = slices(*clean, token, 1);
    bool has_expert = false, has_nan = false;
    for (int64_t j = 0; j < how.top_k; j++)
        has_expert |= expert_of(how, ids, token * how.top_k + j) >= 0;
    for (int64_t i = 0; i < row.count; i++)
        has_nan |= isnan(array_get(&row, i));
    if (is_poisoned(token) && has_expert)
        return has_nan || fail_because("token %" PRId64 " lost its NaNs", token);
    return array_difference(&row, &clean_row, 0) < 0 ||
           fail_because("token %" PRId64 " changed when tokens 2, 7, 12... became NaN", token);
}

static bool nan_tokens_stay_apart(routing how, routed_operands places, const test_case *test,
                                  const test_run *run) {
    const host_array *ids = &test->operands[places.ids].array;
    const host_array *clean = &test->operands[places.in].array;
    host_array in = array_new_like(clean, clean->dtype), results[MAX_OPERANDS];
    for (int64_t i = 0; i < in.count; i++)
        array_set(&in, i, is_poisoned(i / (in.count / in.shape[0])) ? NAN : array_get(clean, i));
    test_case poisoned = *test;
    poisoned.operands[places.in].array = in;
    bool passed = run_variant(&poisoned, run, results);
    for (int i = 0; i < MAX_OPERANDS; i++)
        for (int64_t token = 0; is_output(test, i) && passed && token < ids->shape[0]; token++)
            passed = token_is_apart(how, ids, token, &results[i], &run->results[i]);
    free_results(results);
    free(in.values);
    return passed;
}

/* As one rank of several runs: on its own experts, with the others' ids out of range. */
static bool run_experts(routed_operands places, const test_case *test, const test_run *run,
                        int64_t first, int64_t count, host_array *results) {
    const host_array *all = &test->operands[places.ids].array;
    host_array ids = array_new_like(all, all->dtype);
    for (int64_t pair = 0; pair < ids.count; pair++)
        array_set_integer(&ids, pair, array_integer(all, pair) - first);
    test_case part = *test;
    part.operands[places.ids].array = ids;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (places.per_expert >> i & 1 && part.operands[i].array.dtype)
            part.operands[i].array = slices(part.operands[i].array, first, count);
    bool passed = run_variant(&part, run, results);
    free(ids.values);
    return passed;
}

static bool halves_add_up(routing how, routed_operands places, const test_case *test,
                          const test_run *run) {
    host_array low[MAX_OPERANDS], high[MAX_OPERANDS] = {{0}};
    int64_t half = how.experts / 2;
    bool passed = run_experts(places, test, run, 0, half, low) &&
                  run_experts(places, test, run, half, how.experts - half, high);
    for (int i = 0; i < MAX_OPERANDS && passed; i++) {
        error_norm error = {0};
        for (int64_t at = 0; is_output(test, i) && at < low[i].count; at++)
            error_add(&error, (double)array_get(&low[i], at) + array_get(&high[i], at),
                      array_get(&run->results[i], at));
        passed = require_norm("the sum of two halves", error,
                              product_tolerance(test->operands[places.in].array.dtype));
    }
    free_results(low);
    free_results(high);
    return passed;
}

/* A plan reads no memory, so the tensors need only claim their sizes. */
static bool plan_resized(routed_operands places, const test_case *test, const test_run *run,
                         int64_t tokens, int64_t experts, um_plan *plan) {
    um_tensor tensors[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) {
        tensors[i] = run->tensors[i];
        tensors[i].offset_bytes = tensors[i].dtype ? (int64_t)i << 40 : 0;
        if (tensors[i].dtype && (places.per_token | places.per_expert) >> i & 1)
            tensors[i].shape[0] = places.per_token >> i & 1 ? tokens : experts;
    }
    *plan = (um_plan){.size = sizeof *plan};
    um_status status = test->invoke(test, tensors, &run->call, plan);
    return status == UM_OK || status == UM_UNSUPPORTED ||
           fail_because("planning failed: %s", um_last_error());
}

/* A bit for each expert and token, or a decoded copy of every expert, is more than it allows. */
static bool workspace_follows_ids(routed_operands places, const test_case *test,
                                  const test_run *run) {
    enum { TOKENS = 1 << 16, FEW = 8, MANY = 8192, BYTES_PER_EXPERT = 256 };
    um_plan few, many;
    if (!plan_resized(places, test, run, TOKENS, FEW, &few) ||
        !plan_resized(places, test, run, TOKENS, MANY, &many))
        return false;
    return !few.kernel ||
           many.workspace_bytes <= few.workspace_bytes * 9 / 8 + MANY * BYTES_PER_EXPERT ||
           fail_because("%d tokens take %" PRId64 " bytes of workspace with %d experts and %" PRId64
                        " with %d",
                        TOKENS, few.workspace_bytes, FEW, many.workspace_bytes, MANY);
}

bool law_holds(routing how, routed_operands places, const test_case *test, const test_run *run) {
    switch (how.law) {
    case NAN_TOKENS_STAY_APART:
        return nan_tokens_stay_apart(how, places, test, run);
    case HALVES_ADD_UP:
        return halves_add_up(how, places, test, run);
    case WORKSPACE_FOLLOWS_IDS:
        return workspace_follows_ids(places, test, run);
    default:
        return true;
    }
}
