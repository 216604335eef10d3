/* What a decoder's steps refuse. */
#include <math.h>

#include "refusal.h"

enum { NORM = 1, GATE = 2, ROTATE = 4 };

static struct {
    float in[64], residual[64], weight[32], out[64], keys[32], values[32], angles[8];
    int64_t positions[2];
} memory;

static um_tensor x, residual, weight, out, halves, heads, positions, queries;
static um_rotary_cache cache;
static float epsilon;

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    x = TENSOR(memory.in, UM_F32, 2, 32);
    residual = TENSOR(memory.residual, UM_F32, 2, 32);
    weight = TENSOR(memory.weight, UM_F32, 32);
    out = TENSOR(memory.out, UM_F32, 2, 32);
    halves = TENSOR(memory.out, UM_F32, 2, 16);
    heads = TENSOR(memory.in, UM_F32, 2, 2, 4, 4);
    positions = TENSOR(memory.positions, UM_I64, 2);
    queries = TENSOR(memory.out, UM_F32, 2, 2, 2, 4);
    const um_tensor angles = TENSOR(memory.angles, UM_F32, 4, 2);
    cache = (um_rotary_cache){sizeof cache,
                              0,
                              TENSOR(memory.keys, UM_F32, 2, 1, 4, 4),
                              TENSOR(memory.values, UM_F32, 2, 1, 4, 4),
                              angles,
                              angles};
    epsilon = 0;
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    if (operation == NORM)
        return plan ? um_rms_norm_plan(&x, &residual, &weight, epsilon, &out, NULL, plan)
                    : um_rms_norm(&x, &residual, &weight, epsilon, &out, NULL);
    if (operation == GATE)
        return plan ? um_gated_silu_plan(&x, &halves, NULL, plan)
                    : um_gated_silu(&x, &halves, NULL);
    return plan ? um_rotate_heads_plan(&heads, &positions, &cache, &queries, NULL, plan)
                : um_rotate_heads(&heads, &positions, &cache, &queries, NULL);
}

static void refuse_rows(void) {
    INVALID(NORM | GATE, x.dtype = UM_I32, "i32");
    INVALID(NORM | GATE, x.ndim = 0, "has no dimensions");
    INVALID(NORM, epsilon = -1, "epsilon=-1");
    INVALID(NORM, epsilon = NAN, "epsilon=nan");
    INVALID(NORM, epsilon = INFINITY, "epsilon=inf");
    INVALID(NORM, residual.shape[0] = 1, "residual has shape [1, 32]; it must have shape [2, 32]");
    INVALID(NORM, weight.dtype = UM_BF16, "weight has dtype bf16 but x has dtype f32");
    INVALID(NORM, weight.shape[0] = 31, "it must have shape [32]");
    INVALID(NORM, out = halves, "out has shape [2, 16]");
    INVALID(NORM | PLAN_ACCEPTS, residual = x, "overlap");
    INVALID(NORM | PLAN_ACCEPTS, out = residual, "overlap");
    INVALID(GATE, x.shape[1] = 31, "as many ups as gates");
    INVALID(GATE, halves = out, "it must have shape [2, 16]");
}

static void refuse_heads(void) {
    INVALID(ROTATE, heads = x, "[batch, tokens, heads, width]");
    INVALID(ROTATE, heads.shape[3] = 3, "an even width");
    INVALID(ROTATE, heads.shape[2] = 1, "a token has 1 heads, too few for 1 keys and values");
    INVALID(ROTATE, cache.size = 8, "cache");
    INVALID(ROTATE, cache.flags = 1, "unknown bits");
    INVALID(ROTATE, cache.keys = x, "[batch, key heads, length, width]");
    INVALID(ROTATE, cache.keys.shape[0] = 1, "keys has shape [1, 1, 4, 4]");
    INVALID(ROTATE, cache.values.shape[2] = 3, "values has shape [2, 1, 3, 4]");
    INVALID(ROTATE, cache.cos.shape[0] = 3,
            "cos is f32 [3, 2]; for these keys it must be f32 [4, 2]");
    INVALID(ROTATE, cache.sin.dtype = UM_F16, "sin is f16");
    INVALID(ROTATE, positions.dtype = UM_I32, "has dtype i32");
    INVALID(ROTATE, positions.shape[0] = 1, "one to a token");
    INVALID(ROTATE, queries.shape[1] = 1, "it must have shape [2, 2, 2, 4]");
    INVALID(ROTATE | PLAN_ACCEPTS, cache.values = cache.keys, "overlap");
    REFUSED(um_rotate_heads(&heads, &positions, NULL, &queries, NULL), UM_INVALID, "cache");
}

int main(void) {
    reset();
    refuse_rows();
    refuse_heads();
    return report_checks();
}
