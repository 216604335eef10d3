/* On an architecture that we have never run on, the tuned kernels must give a known answer before
 * they are trusted. It goes through the public API, and so through all that a user's call would. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/int8_answers.h"
#include "core/floats.h"
#include "device/device.h"
#include "unmoat/linear.h"

/* Several tiles and a tail each way, and enough of k to be split and to go round the ring. */
enum { N = 72, MOST_K = 1088, SMALL_BLOCK = 32, WORKSPACE_BYTES = N * MOST_K * 2 };
enum { MOST_INPUTS = 61 * MOST_K, MOST_OUTPUTS = 125 * 160 };

typedef struct {
    const char *kernel;
    int32_t format, block, tokens, k;
    bool backward;
} check;

/* Every entry point, and each decode that has instructions of its own. */
static const check matrix_checks[] = {
    {"q4_matrix", UM_NF4, 32, 5, MOST_K, false},
    {"q4_matrix", UM_NF4, 64, 5, MOST_K, false},
    {"q4_matrix", UM_NF4, 32, 13, MOST_K, false},
    {"q4_matrix", UM_NF4, 64, 13, MOST_K, false},
    {"q4_matrix", UM_NF4, 32, 29, MOST_K, false},
    {"q4_matrix", UM_NF4, 64, 29, MOST_K, false},
    {"q4_matrix", UM_NF4, 32, 61, MOST_K, false},
    {"q4_matrix", UM_NF4, 64, 61, MOST_K, false},
    {"q4_persistent", UM_NF4, 64, 13, 544, false},
    {"q4_persistent", UM_MXFP4, 32, 13, 544, false},
    {"q4_persistent", UM_NF4, 64, 125, 160, false},
    {"q4_persistent", UM_MXFP4, 32, 125, 160, false},
    {"q4_persistent", UM_NF4, 64, 125, 160, true},
    {"q4_persistent", UM_MXFP4, 32, 125, 160, true},
};

static const check scaled_checks[] = {{"mx_scaled_mfma", UM_MXFP4, 32, 61, 160, false}};

/* The same on the host and on the device. Every member's size is a multiple of 16. */
typedef struct {
    uint8_t data[N * MOST_K / 2];
    float scales[N * MOST_K / SMALL_BLOCK];
    uint8_t mx_scales[N * MOST_K / SMALL_BLOCK];
    uint16_t x[MOST_INPUTS], y[MOST_OUTPUTS];
} operands;

typedef struct {
    um_device device;
    void *memory; /* the operands, then the workspace */
    const check *check;
    operands host;
    float x[MOST_INPUTS];
    float expected[MOST_OUTPUTS];
} trial;

static int depth_of(const check *c) { return c->backward ? N : c->k; }
static int outputs_of(const check *c) { return c->backward ? c->k : N; }

static uint32_t next_random(uint32_t *state) {
    *state = *state * 1664525u + 1013904223u;
    return *state >> 24;
}

/* The activations are exact in both dtypes. */
static void make_inputs(trial *t) {
    uint32_t state = 1;
    for (int i = 0; i < UM_COUNT(t->host.data); i++)
        t->host.data[i] = (uint8_t)next_random(&state);
    for (int i = 0; i < UM_COUNT(t->host.scales); i++) {
        t->host.scales[i] = (float)(next_random(&state) + 64) / 256;
        t->host.mx_scales[i] = (uint8_t)(next_random(&state) % 4 + 123);
    }
    for (int i = 0; i < UM_COUNT(t->x); i++)
        t->x[i] = ((float)next_random(&state) - 128) / 128;
}

static float weight_at(const trial *t, int i) {
    const bool is_mx = t->check->format == UM_MXFP4;
    const int code = t->host.data[i / 2] >> (i % 2 == is_mx ? 4 : 0) & 15;
    const int block = i / t->check->block;
    return um_format_table(t->check->format)[code] *
           (is_mx ? ldexpf(1, t->host.mx_scales[block] - 127) : t->host.scales[block]);
}

static void work_out_answer(trial *t) {
    const check *c = t->check;
    const int depth = depth_of(c), outputs = outputs_of(c);
    for (int output = 0; output < outputs; output++) {
        float weights[MOST_K];
        for (int step = 0; step < depth; step++)
            weights[step] = weight_at(t, c->backward ? step * c->k + output : output * c->k + step);
        for (int token = 0; token < c->tokens; token++) {
            float sum = 0;
            for (int step = 0; step < depth; step++)
                sum += weights[step] * t->x[token * depth + step];
            t->expected[token * outputs + output] = sum;
        }
    }
}

static um_tensor matrix_at(const trial *t, size_t offset, int32_t dtype, int64_t rows,
                           int64_t columns) {
    um_tensor tensor = um_tensor_dense(t->memory, t->device, dtype, 2, (int64_t[]){rows, columns});
    tensor.offset_bytes = (int64_t)offset;
    return tensor;
}

static um_status multiply(trial *t, int32_t dtype) {
    const check *c = t->check;
    const int blocks = N * c->k / c->block;
    for (int i = 0; i < c->tokens * depth_of(c); i++)
        um_store_float(t->host.x, dtype, i, t->x[i]);
    memset(t->host.y, 0xff, sizeof t->host.y);
    UM_TRY(um_memory_write(t->device, t->memory, 0, &t->host, sizeof t->host, NULL));
    const um_quantized weight = {
        .size = sizeof weight,
        .format = c->format,
        .block = c->block,
        .ndim = 2,
        .shape = {N, c->k},
        .data = matrix_at(t, offsetof(operands, data), UM_U8, N, c->k / 2),
        .scales = c->format == UM_MXFP4
                      ? matrix_at(t, offsetof(operands, mx_scales), UM_U8, 1, blocks)
                      : matrix_at(t, offsetof(operands, scales), UM_F32, 1, blocks),
    };
    const um_tensor x = matrix_at(t, offsetof(operands, x), dtype, c->tokens, depth_of(c));
    const um_tensor y = matrix_at(t, offsetof(operands, y), dtype, c->tokens, outputs_of(c));
    const um_call call = {.size = sizeof call,
                          .kernel = c->kernel,
                          .workspace = t->memory,
                          .workspace_offset_bytes = sizeof(operands),
                          .workspace_bytes = WORKSPACE_BYTES};
    UM_TRY(c->backward ? um_linear_backward(&x, &weight, &y, &call)
                       : um_linear(&x, &weight, NULL, &y, &call));
    return um_memory_read(t->device, t->memory, offsetof(operands, y), t->host.y, sizeof t->host.y,
                          NULL);
}

static um_status check_dtype(trial *t, int32_t dtype) {
    const check *c = t->check;
    UM_TRY(multiply(t, dtype));
    double error = 0, size = 0;
    for (int i = 0; i < c->tokens * outputs_of(c); i++) {
        double difference = um_load_float(t->host.y, dtype, i) - t->expected[i];
        error += difference * difference;
        size += (double)t->expected[i] * t->expected[i];
    }
    if (sqrt(error / size) <= (dtype == UM_F16 ? 1e-3 : 5e-3))
        return UM_OK;
    return um_fail(UM_DEVICE_FAULT,
                   "a relative error of %.2g for %d tokens of %s, %s through %s in blocks of %d",
                   sqrt(error / size), c->tokens, um_dtype_name(dtype),
                   c->backward ? "backward" : "forward", c->format == UM_MXFP4 ? "MXFP4" : "NF4",
                   c->block);
}

static um_status check_all(trial *t, const check *checks, int count) {
    for (int i = 0; i < count; i++) {
        t->check = &checks[i];
        work_out_answer(t);
        UM_TRY(check_dtype(t, UM_F16));
        UM_TRY(check_dtype(t, UM_BF16));
    }
    return UM_OK;
}

static void distrust(um_context *context, uint32_t feature, const char *kernel) {
    char *warning = context->info.warning;
    size_t used = strlen(warning);
    snprintf(
        warning + used, sizeof context->info.warning - used,
        "%skernel %s failed its known-answer check on %s (%.200s), so it is turned off, with any "
        "others on the same instructions; please report this, with the output of `unmoat doctor "
        "--json`",
        used ? "; " : "", kernel, context->info.architecture, um_last_error());
    context->features &= ~feature;
}

static um_status judge(um_context *context, uint32_t feature, const char *kernel,
                       um_status status) {
    /* A lack of memory or an old driver says nothing of the kernel; the next call tries again. */
    if (status == UM_OK || status == UM_OUT_OF_MEMORY || status == UM_UNAVAILABLE)
        return status;
    distrust(context, feature, kernel);
    return UM_OK;
}

static um_status check_feature(um_context *context, trial *t, uint32_t feature, const check *checks,
                               int count) {
    if (!(context->features & feature))
        return UM_OK;
    const um_status status = check_all(t, checks, count);
    return judge(context, feature, t->check->kernel, status);
}

static um_status check_int8(um_context *context) {
    const char *kernel = "";
    if (!(context->features & UM_MATRIX))
        return UM_OK;
    const um_status status = um_check_int8_answers(context->device, &kernel);
    return judge(context, UM_MATRIX, kernel, status);
}

um_status um_check_known_answers(um_context *context) {
    if (context->info.evidence == UM_EVIDENCE_HARDWARE || !(context->features & UM_MATRIX))
        return UM_OK;
    trial *t = calloc(1, sizeof *t);
    if (!t)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while checking a device");
    t->device = context->device;
    make_inputs(t);
    um_status status =
        um_memory_allocate(t->device, sizeof(operands) + WORKSPACE_BYTES, &t->memory);
    if (status == UM_OK)
        status = check_feature(context, t, UM_MATRIX, matrix_checks, UM_COUNT(matrix_checks));
    if (status == UM_OK)
        status = check_feature(context, t, UM_SCALED_MFMA, scaled_checks, UM_COUNT(scaled_checks));
    if (t->memory)
        um_memory_free(t->device, t->memory);
    free(t);
    return status == UM_OK ? check_int8(context) : status;
}
