/* libFuzzer's target for the C API's checks. Plans touch no memory, so they may be given anything;
 * each must accept it with a sound plan, or refuse it with a message.
 *
 * Arguments start out valid, and the input is a list of changes to them, since bytes at random
 * would seldom pass the first check. */
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "unmoat/unmoat.h"

typedef struct {
    um_tensor x, y, bias, ids, gammas, flag, square, vector, rows, bytes, scale, map, sums;
    um_quantized matrix, gate_up, down;
    um_moe_layer layer;
    um_sparse a;
    um_sparse_analysis analysis;
    um_generator generator;
    um_distribution distribution;
    um_sample sample;
    um_optimizer optimizer;
    um_optimizer_state state;
    um_int8_rows int8;
    um_rotary_cache cache;
    um_tensor heads, positions, halves, stack, codes;
    int64_t option;
} arguments;

#define TENSOR(dtype, ...)                                                                         \
    um_tensor_dense(NULL, (um_device){0}, dtype, UM_COUNT(((int64_t[]){__VA_ARGS__})),             \
                    (int64_t[]){__VA_ARGS__})

static arguments valid(void) {
    arguments v = {TENSOR(UM_F32, 64, 64),        TENSOR(UM_F32, 64, 64), TENSOR(UM_F32, 64),
                   TENSOR(UM_I32, 64, 2),         TENSOR(UM_F32, 64, 2),  TENSOR(UM_I32, 1),
                   TENSOR(UM_F32, 64, 64),        TENSOR(UM_F32, 64),     TENSOR(UM_F32, 64, 2, 64),
                   TENSOR(UM_U8, 64, 64),         TENSOR(UM_F32, 16),     TENSOR(UM_F32, 256),
                   .sums = TENSOR(UM_I32, 64, 64)};
    v.matrix = (um_quantized){sizeof v.matrix,     UM_NF4,          64, 2, {64, 64},
                              TENSOR(UM_U8, 2048), .scales = v.bias};
    v.down = (um_quantized){sizeof v.down,
                            UM_MXFP4,
                            32,
                            3,
                            {2, 64, 32},
                            TENSOR(UM_U8, 2048),
                            .scales = TENSOR(UM_U8, 128)};
    v.gate_up = (um_quantized){sizeof v.down,
                               UM_MXFP4,
                               32,
                               3,
                               {2, 64, 64},
                               TENSOR(UM_U8, 4096),
                               .scales = TENSOR(UM_U8, 256)};
    v.layer.size = sizeof v.layer;
    v.a =
        (um_sparse){sizeof v.a, 0, UM_CSR, 64, 64, TENSOR(UM_I32, 65), TENSOR(UM_I32, 64), v.bias};
    v.analysis.size = sizeof v.analysis;
    v.generator.size = sizeof v.generator;
    v.distribution = (um_distribution){sizeof v.distribution, .kind = UM_RANDOM_NORMAL};
    v.sample = (um_sample){sizeof v.sample, .x = v.x};
    v.optimizer = (um_optimizer){sizeof v.optimizer, .step = 1, .rule = UM_LION};
    v.state = (um_optimizer_state){sizeof v.state, 0, {v.bytes}, {v.scale}, .maps = {v.map}};
    v.int8 = (um_int8_rows){sizeof v.int8, 0, TENSOR(UM_I8, 64, 64), v.bias};
    const um_tensor keys = TENSOR(UM_F32, 3, 2, 64, 4);
    v.cache = (um_rotary_cache){sizeof v.cache, 0, keys, keys, v.gammas, v.gammas};
    v.heads = TENSOR(UM_F32, 3, 64, 6, 4);
    v.positions = TENSOR(UM_I64, 64);
    v.halves = TENSOR(UM_F32, 64, 32);
    v.stack = TENSOR(UM_F32, 2, 64, 64);
    v.codes = TENSOR(UM_E2M1, 64, 64);
    return v;
}

enum { OPERATIONS = 29 };

static um_status plan_one(int operation, arguments *v, um_plan *p) {
    const um_scalar one = {1, 0};
    const uint32_t flags = (uint32_t)v->option;
    switch (operation) {
    case 0:
        return um_quantize_plan(&v->x, &v->matrix, &v->flag, flags, NULL, p);
    case 1:
        return um_quantize_stochastic_plan(&v->stack, &v->gate_up, NULL, &v->generator, NULL, p);
    case 2:
        return um_dequantize_plan(&v->matrix, &v->y, NULL, p);
    case 3:
        return um_cast_plan(&v->x, &v->codes, NULL, p);
    case 4:
        return um_swizzle_scales_plan(&v->bytes, (int32_t)flags, &v->state.values[0], NULL, p);
    case 5:
        return um_quantize_blockwise_plan(&v->x, &v->map, (int32_t)(flags + 256), &v->bytes,
                                          &v->scale, NULL, NULL, p);
    case 6:
        return um_linear_plan(&v->x, &v->matrix, &v->bias, &v->y, NULL, p);
    case 7:
        return um_linear_backward_plan(&v->y, &v->matrix, &v->x, NULL, p);
    case 8:
        return um_route_plan(&v->x, &v->ids, &v->gammas, NULL, p);
    case 9:
        return um_grouped_linear_plan(&v->x, &v->ids, &v->gate_up, NULL, &v->rows, NULL, p);
    case 10:
        return um_moe_plan(&v->x, &v->ids, &v->gammas, &v->layer, &v->y, NULL, p);
    case 11:
        return um_moe_backward_plan(&v->y, &v->x, &v->ids, NULL, &v->layer, &v->square, NULL, NULL,
                                    p);
    case 12:
        return um_int8_quantize_plan(&v->x, 0, &v->int8, NULL, NULL, p);
    case 13:
        return um_int8_matmul_plan(&v->int8, &v->int8, &v->sums, NULL, p);
    case 14:
        return um_int8_linear_plan(&v->int8, NULL, &v->int8, &v->bias, &v->y, NULL, p);
    case 15:
        return um_optimizer_step_plan(&v->optimizer, &v->x, &v->y, &v->state, NULL, NULL, p);
    case 16:
        return um_random_plan(&v->generator, &v->distribution, &v->x, NULL, p);
    case 17:
        return um_covariance_plan(&v->sample, &v->square, &v->flag, NULL, p);
    case 18:
        return um_sparse_check_plan(&v->a, NULL, NULL, p);
    case 19:
        return um_sparse_convert_plan(&v->a, &v->a, NULL, p);
    case 20:
        return um_sparse_to_dense_plan(&v->a, &v->y, NULL, p);
    case 21:
        return um_sparse_multiply_plan(one, &v->a, &v->x, one, &v->y, flags, NULL, NULL, p);
    case 22:
        return um_sparse_sample_plan(one, &v->x, &v->y, one, &v->a, flags, NULL, p);
    case 23:
        return um_sparse_add_analyze_plan(&v->a, &v->a, flags, &v->analysis, NULL, p);
    case 24:
        return um_sparse_product_analyze_plan(&v->a, &v->a, NULL, &v->analysis, NULL, p);
    case 25:
        return um_rms_norm_plan(&v->x, &v->square, &v->bias, (float)v->option, &v->y, NULL, p);
    case 26:
        return um_gated_silu_plan(&v->x, &v->halves, NULL, p);
    case 27:
        return um_rotate_heads_plan(&v->heads, &v->positions, &v->cache, &v->cache.values, NULL, p);
    default:
        return um_sparse_solve_plan(one, &v->a, &v->bias, &v->vector, flags, NULL, NULL, NULL, p);
    }
}

/* Four bytes: where, and a small number with its shift. Equal sizes may all change together. */
static void change(arguments *v, const uint8_t *how) {
    const int64_t value = (int64_t)((uint64_t)(int8_t)how[2] << how[3] % 64);
    const size_t place = (how[0] | (size_t)how[1] << 8) % (sizeof *v / 4 - 1) * 4;
    if (how[3] < 64) {
        memcpy((char *)v + place, &value, 4);
        return;
    }
    int64_t *words = (int64_t *)v;
    const int64_t old = words[place / 8];
    words[place / 8] = value;
    for (size_t i = 0; how[3] >= 128 && old > 1 && i < sizeof *v / 8; i++)
        words[i] = words[i] == old ? value : words[i];
}

/* What no check could make safe: pointers, and a struct's claim to be longer. */
static void restore_promises(arguments *v) {
    uint32_t *sizes[] = {
        &v->matrix.size, &v->gate_up.size,   &v->down.size,      &v->layer.size,
        &v->a.size,      &v->analysis.size,  &v->generator.size, &v->distribution.size,
        &v->sample.size, &v->optimizer.size, &v->state.size,     &v->int8.size,
        &v->cache.size};
    const arguments first = valid();
    for (int i = 0; i < UM_COUNT(sizes); i++) {
        const uint32_t *most =
            (const uint32_t *)((const char *)&first + ((uintptr_t)sizes[i] - (uintptr_t)v));
        *sizes[i] = *sizes[i] > *most ? *most : *sizes[i];
    }
    v->layer.gate_up = &v->gate_up;
    v->layer.down = &v->down;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (!size)
        return 0;
    arguments v = valid();
    for (size_t at = 1; at + 4 <= size; at += 4)
        change(&v, bytes + at);
    restore_promises(&v);
    um_plan plan = {.size = sizeof plan};
    const um_status status = plan_one(bytes[0] % OPERATIONS, &v, &plan);
    if (status == UM_OK ? !plan.kernel || plan.workspace_bytes < 0
                        : plan.kernel || !*um_last_error())
        abort();
    if (size == 1 && status != UM_OK) /* nothing was changed */
        abort();
    return 0;
}
