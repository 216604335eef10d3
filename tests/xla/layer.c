/* One program of three targets, written as unmoat.jax would. */
#include <string.h>

#include "stand_in_xla.h"

enum { QUANTIZE = 0, LINEAR = 3, RANDOM = 13 };
enum { M = 3, N = 40, K = 128, ROOM = N * K * 4, WORKSPACE = 1 << 20 };
enum { KEY, W, X, DATA, SCALES, NESTED_SCALES, OFFSET, Y, DIRECT, SCRATCH, TENSORS };

#define WEIGHT_SETTINGS UM_NF4, 64, UM_SCALES_PLAIN, 2, N, K, 0, 0, 0, 0, 0, 0
#define NO_COUNTER 0, 0, 0, 0

typedef struct {
    xla_execution *execution;
    uint32_t flags;
    um_tensor all[TENSORS];
} program;

static bool perform(program *p, const int64_t *settings, int setting_count, const int *names,
                    int arguments, int results) {
    um_tensor tensors[TENSORS];
    for (int i = 0; i < arguments + results; i++)
        tensors[i] = p->all[names[i]];
    if (p->flags) {
        um_plan plan = {.size = sizeof plan};
        if (um_xla_plan(settings, setting_count, tensors, arguments + results, &plan) != UM_OK)
            return false;
        tensors[arguments + results] = p->all[SCRATCH];
        tensors[arguments + results++].shape[0] = plan.workspace_bytes;
    }
    return !xla_call(p->execution, um_xla_handler_for(p->execution->device.backend, p->flags),
                     settings, setting_count, tensors, arguments, results);
}

static bool same(const program *p, int first, int second, int64_t bytes) {
    static _Thread_local char a[ROOM], b[ROOM];
    const um_device device = p->execution->device;
    return um_memory_read(device, p->all[first].base, 0, a, bytes, p->execution->stream) == UM_OK &&
           um_memory_read(device, p->all[second].base, 0, b, bytes, p->execution->stream) ==
               UM_OK &&
           memcmp(a, b, (size_t)bytes) == 0;
}

static const char *run(program *p, uint64_t seed) {
    const um_tensor *t = p->all;
    const um_call call = {sizeof call, 0, p->execution->stream, t[SCRATCH].base,
                          .workspace_bytes = WORKSPACE};
    um_memory_write(t[KEY].device, t[KEY].base, 0, &seed, sizeof seed, call.stream);
    int64_t draw[] = {RANDOM, 5, 4, 0, 0, 0, NO_COUNTER, UM_RANDOM_NORMAL, 0, 0, 0, 0, 0, 0};
    if (!perform(p, draw, UM_COUNT(draw), (int[]){KEY, W}, 1, 1))
        return p->execution->message;
    um_tensor direct = t[W];
    direct.base = t[DIRECT].base;
    if (um_random(&(um_generator){sizeof(um_generator), .key = {seed}},
                  &(um_distribution){sizeof(um_distribution), .kind = UM_RANDOM_NORMAL}, &direct,
                  &call) != UM_OK ||
        !same(p, W, DIRECT, ROOM))
        return "the normals differ from um_random's";

    draw[5] = 1 << 20; /* the position */
    const int64_t encode[] = {QUANTIZE, 0x3d, 0x3c, WEIGHT_SETTINGS, 0, 0, 0, NO_COUNTER, 0};
    const int64_t multiply[] = {LINEAR, 0x13d, 0x100, WEIGHT_SETTINGS};
    if (!perform(p, draw, UM_COUNT(draw), (int[]){KEY, X}, 1, 1) ||
        !perform(p, encode, UM_COUNT(encode), (int[]){W, DATA, SCALES, NESTED_SCALES, OFFSET}, 1,
                 4) ||
        !perform(p, multiply, UM_COUNT(multiply),
                 (int[]){X, DATA, SCALES, NESTED_SCALES, OFFSET, Y}, 5, 1))
        return p->execution->message;
    const um_quantized q = {sizeof q,  UM_NF4,           64,
                            2,         {N, K},           t[DATA],
                            t[SCALES], t[NESTED_SCALES], .nested_offset = t[OFFSET]};
    direct = t[Y];
    direct.base = t[DIRECT].base;
    if (um_quantize(&t[W], &q, NULL, 0, &call) != UM_OK ||
        um_linear(&t[X], &q, NULL, &direct, &call) != UM_OK)
        return um_last_error();
    return same(p, Y, DIRECT, M * N * sizeof(float)) ? NULL
                                                     : "the product differs from um_linear's";
}

const char *xla_run_layer(xla_execution *execution, uint32_t flags, uint64_t seed) {
    static const struct {
        int32_t dtype, ndim;
        int64_t shape[2];
    } layouts[TENSORS] = {[KEY] = {UM_U32, 1, {2}},
                          [W] = {UM_F32, 2, {N, K}},
                          [X] = {UM_F32, 2, {M, K}},
                          [DATA] = {UM_U8, 1, {N * K / 2}},
                          [SCALES] = {UM_U8, 1, {N * K / 64}},
                          [NESTED_SCALES] = {UM_F32, 1, {1}},
                          [OFFSET] = {UM_F32, 1, {1}},
                          [Y] = {UM_F32, 2, {M, N}},
                          [DIRECT] = {UM_U8, 1, {ROOM}},
                          [SCRATCH] = {UM_U8, 1, {WORKSPACE}}};
    program p = {.execution = execution, .flags = flags};
    const char *fault = NULL;
    for (int i = 0; i < TENSORS && !fault; i++) {
        void *base = NULL;
        if (um_memory_allocate(execution->device, i == SCRATCH ? WORKSPACE : ROOM, &base) != UM_OK)
            fault = "no memory";
        p.all[i] = um_tensor_dense(base, execution->device, layouts[i].dtype, layouts[i].ndim,
                                   layouts[i].shape);
    }
    fault = fault ? fault : run(&p, seed);
    for (int i = 0; i < TENSORS; i++)
        um_memory_free(execution->device, p.all[i].base);
    return fault;
}
