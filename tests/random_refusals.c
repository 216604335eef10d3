/* What random numbers, stochastic rounding and covariances refuse. */
#include <math.h>

#include "refusal.h"

enum { DRAW = 1, ROUND = 2, GENERATE = DRAW | ROUND, COVARY = 4 };

static struct {
    float values[64], weights[32], out[4];
    uint32_t key[4];
    uint8_t codes[32], scales[4];
} memory;

static um_tensor values, out;
static um_generator generator;
static um_distribution distribution;
static um_quantized q;
static um_sample sample;

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    values = TENSOR(memory.values, UM_F32, 2, 32);
    out = TENSOR(memory.out, UM_F32, 2, 2);
    generator = (um_generator){.size = sizeof generator};
    distribution = (um_distribution){.size = sizeof distribution, .kind = UM_RANDOM_UNIFORM};
    q = (um_quantized){sizeof q,
                       UM_MXFP4,
                       UM_MX_BLOCK,
                       2,
                       {2, 32},
                       .data = TENSOR(memory.codes, UM_U8, 32),
                       .scales = TENSOR(memory.scales, UM_U8, 2)};
    sample = (um_sample){.size = sizeof sample, .x = values};
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static um_status invoke(int operation, um_plan *plan) {
    if (operation == DRAW)
        return plan ? um_random_plan(&generator, &distribution, &values, NULL, plan)
                    : um_random(&generator, &distribution, &values, NULL);
    if (operation == ROUND)
        return plan ? um_quantize_stochastic_plan(&values, &q, NULL, &generator, NULL, plan)
                    : um_quantize_stochastic(&values, &q, NULL, &generator, NULL);
    return plan ? um_covariance_plan(&sample, &out, NULL, NULL, plan)
                : um_covariance(&sample, &out, NULL, NULL);
}

static void refuse_generators(void) {
    INVALID(GENERATE, generator.size = 8, "generator");
    INVALID(GENERATE, generator.flags = 1, "unknown bits");
    INVALID(GENERATE, generator.algorithm = 4, "algorithm=4");
    INVALID(GENERATE, generator.convention = 2, "convention=2");
    INVALID(GENERATE, (generator.convention = UM_RANDOM_JAX, generator.algorithm = UM_PHILOX_4X64),
            "only Philox 4x32");
    INVALID(GENERATE, generator.key[1] = 1, "key has more than this algorithm's 64 bits");
    INVALID(GENERATE, (generator.algorithm = UM_PHILOX_2X32, generator.key[0] = 1ull << 32),
            "32 bits");
    INVALID(GENERATE, generator.counter[2] = 1, "counter has more than this algorithm's 128 bits");
    INVALID(GENERATE, generator.position = UINT64_MAX, "past 2^63");
    INVALID(GENERATE, generator.device_key = TENSOR(memory.key, UM_U32, 4), "must have 2");
    INVALID(GENERATE, generator.device_position = TENSOR(memory.key, UM_I32, 2), "has dtype i32");
    generator.algorithm = UM_PHILOX_2X64;
    REFUSE(ROUND, UM_UNSUPPORTED, "takes Philox 4x32");
    INVALID(ROUND, (q.format = UM_NF4, q.scales = TENSOR(memory.out, UM_F32, 2)),
            "only the MX formats and NVFP4");
}

static void integers(int32_t dtype, int64_t lowest, int64_t highest) {
    values.dtype = dtype;
    distribution = (um_distribution){sizeof distribution, 0, UM_RANDOM_INTEGERS, .lowest = lowest,
                                     .highest = highest};
}

static void refuse_distributions(void) {
    INVALID(DRAW, distribution.kind = 0, "kind=0");
    INVALID(DRAW, distribution.flags = 2, "flags=0x2");
    INVALID(DRAW, values.dtype = UM_I32, "uniforms and normals are f32");
    INVALID(DRAW, distribution.kind = UM_RANDOM_BITS, "need an integer dtype");
    INVALID(DRAW, distribution.kind = UM_RANDOM_BERNOULLI, "Bernoulli draws are u8");
    INVALID(DRAW,
            (values.dtype = UM_U8, distribution.kind = UM_RANDOM_BERNOULLI,
             distribution.probability = NAN),
            "probability=nan");
    INVALID(DRAW, (distribution.flags = UM_RANDOM_SCALED, distribution.scale = 1e39),
            "finite in f32");
    INVALID(DRAW, integers(UM_I32, 3, 2), "lowest=3 is above highest=2");
    INVALID(DRAW, integers(UM_I8, 0, 128), "do not fit i8");
    INVALID(DRAW, integers(UM_U16, -1, 5), "do not fit u16");
    INVALID(DRAW, values.strides[0] = 0, "overlap");
}

static void refuse_samples(void) {
    INVALID(COVARY, sample.flags = 2, "unknown bits");
    INVALID(COVARY, sample.ddof = NAN, "ddof=nan");
    INVALID(COVARY, sample.x.dtype = UM_F16, "x is f16");
    INVALID(COVARY, sample.x = TENSOR(memory.values, UM_F32, 64), "[variables, observations]");
    INVALID(COVARY, sample.y = TENSOR(memory.weights, UM_F32, 1, 31), "y has 31 observations");
    INVALID(COVARY, sample.y = TENSOR(memory.weights, UM_F32, 1, 32), "must be f32 [3, 3]");
    INVALID(COVARY, sample.y = TENSOR(memory.weights, UM_I32, 1, 32), "must be the same");
    INVALID(COVARY, sample.fweights = TENSOR(memory.weights, UM_I32, 32), "has dtype i32");
    INVALID(COVARY, sample.aweights = TENSOR(memory.weights, UM_F32, 2),
            "one for each observation");
    REFUSE(COVARY | PLAN_ACCEPTS, UM_INVALID, "the workspace has 0 bytes");
}

int main(void) {
    reset();
    refuse_generators();
    refuse_distributions();
    refuse_samples();
    return report_checks();
}
