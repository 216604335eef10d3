/* What the blockwise codec and the optimizers refuse. */
#include <math.h>

#include "refusal.h"

enum { ENCODE = 1, DECODE = 2, CODEC = ENCODE | DECODE, STEP = 4 };
enum { COUNT = 300, BLOCKS = 2 };

static struct {
    float values[COUNT], gradient[COUNT], maps[2][256], scales[2][BLOCKS], square;
    uint8_t codes[2][COUNT];
    int32_t non_finite;
} memory;

static um_tensor values, gradient, square, non_finite;
static um_optimizer optimizer;
static um_optimizer_state state; /* the codec takes its first parts */
static int32_t block;

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    values = TENSOR(memory.values, UM_F32, COUNT);
    gradient = TENSOR(memory.gradient, UM_F32, COUNT);
    square = TENSOR(&memory.square, UM_F32, 1);
    non_finite = TENSOR(&memory.non_finite, UM_I32, 1);
    block = UM_OPTIMIZER_BLOCK;
    optimizer = (um_optimizer){.size = sizeof optimizer, .step = 1, .rule = UM_ADAM, .lr = 1};
    state = (um_optimizer_state){.size = sizeof state};
    for (int s = 0; s < 2; s++) {
        state.values[s] = TENSOR(memory.codes[s], UM_U8, COUNT);
        state.scales[s] = TENSOR(memory.scales[s], UM_F32, BLOCKS);
        state.maps[s] = TENSOR(memory.maps[s], UM_F32, 256);
    }
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    const um_tensor *codes = state.values, *scales = state.scales, *map = state.maps;
    if (operation == ENCODE)
        return plan ? um_quantize_blockwise_plan(&values, map, block, codes, scales, &non_finite,
                                                 NULL, plan)
                    : um_quantize_blockwise(&values, map, block, codes, scales, &non_finite, NULL);
    if (operation == DECODE)
        return plan ? um_dequantize_blockwise_plan(codes, scales, map, block, &values, NULL, plan)
                    : um_dequantize_blockwise(codes, scales, map, block, &values, NULL);
    return plan
               ? um_optimizer_step_plan(&optimizer, &values, &gradient, &state, &square, NULL, plan)
               : um_optimizer_step(&optimizer, &values, &gradient, &state, &square, NULL);
}

static void refuse_tensors(void) {
    INVALID(CODEC, block = 0, "block=0 is not a power of two from 32 to 4096");
    INVALID(CODEC, block = 96, "block=96");
    INVALID(CODEC, block = 8192, "block=8192");
    INVALID(CODEC | STEP, values.dtype = UM_I32, "has dtype i32");
    INVALID(CODEC | STEP, state.maps[0].shape[0] = 16, "has 16 elements; it must have 256");
    INVALID(CODEC | STEP, state.maps[0] = (um_tensor){0}, "is absent");
    INVALID(CODEC | STEP, state.values[0].shape[0] = 299, "has 299 elements; it must have 300");
    INVALID(CODEC | STEP, state.values[0].dtype = UM_F16, "has dtype f16");
    INVALID(CODEC | STEP, state.scales[0].shape[0] = 1, "has 1 elements; it must have 2");
    INVALID(CODEC | STEP, state.scales[0].device.backend = UM_CUDA, "must be on one device");
    INVALID(ENCODE, non_finite.dtype = UM_F32, "non_finite has dtype f32");
    INVALID(STEP, gradient.dtype = UM_BF16, "gradient has dtype bf16; it must be f32");
    INVALID(STEP, gradient.shape[0] = 1, "gradient has 1 elements");
    INVALID(STEP, square.shape[0] = 2, "update_square has 2 elements");
    INVALID(STEP, state.values[1].dtype = UM_F32, "state.values[1] has dtype f32; it must be u8");
    INVALID(STEP, optimizer.rule = UM_LION, "state.values[1] is given");
    INVALID(STEP, optimizer.rule = UM_ADEMAMIX, "state.values[2] is absent");
    INVALID(STEP, state.flags = 1, "state.flags=0x1");
    INVALID(STEP | PLAN_ACCEPTS, state.values[1] = state.values[0], "overlaps state.values[0]");
    INVALID(STEP | PLAN_ACCEPTS, gradient = values, "gradient overlaps parameter");
}

static void refuse_settings(void) {
    INVALID(STEP, optimizer.size = 0, "size");
    INVALID(STEP, optimizer.flags = 4, "optimizer.flags=0x4");
    INVALID(STEP, optimizer.rule = 7, "rule=7");
    INVALID(STEP, optimizer.step = 0, "step=0 is below 1");
    INVALID(STEP, optimizer.lr = NAN, "lr=nan is not finite");
    INVALID(STEP, optimizer.beta1 = -0.5f, "beta1=-0.5 is below 0");
    INVALID(STEP, optimizer.beta2 = 1, "beta2=1 must be below 1");
    INVALID(STEP, optimizer.beta3 = 2, "beta3=2 is above 1");
    INVALID(STEP, optimizer.eps = -1, "eps=-1 is below 0");
    INVALID(STEP, optimizer.weight_decay = -1, "weight_decay=-1");
    INVALID(STEP, optimizer.gradient_scale = INFINITY, "gradient_scale=inf");
    INVALID(STEP, optimizer.parameter_norm = -1, "parameter_norm=-1");
    INVALID(STEP, optimizer.max_update_ratio = 1, "max_update_ratio=1 needs f32 state");
}

int main(void) {
    reset();
    refuse_tensors();
    refuse_settings();
    for (int operation = ENCODE; operation <= STEP; operation *= 2) {
        CHECK_THAT(invoke(operation, NULL) == UM_OK && !untouched(), "%s", um_last_error());
        reset();
    }
    return report_checks();
}
