/* The registry of back ends and opened devices. */
#include "device/device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "kernel/targets.h"

enum { MAX_DEVICES = 64 };

static struct {
    const char *name;
    const um_backend_ops *ops;
} backends[] = {
    [UM_CPU] = {"cpu", &um_cpu_backend},
    [UM_CUDA] = {"cuda", &um_cuda_backend},
    [UM_HIP] = {"hip", &um_hip_backend},
    [UM_OPENCL] = {"opencl", &um_opencl_backend},
};

typedef struct {
    atomic_bool opened;
    bool attached; /* its back end has opened it, and only the check remains */
    um_context context;
} device_slot;

static device_slot slots[UM_COUNT(backends)][MAX_DEVICES];

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

/* The device that this thread is checking, which no other thread may use yet. */
static _Thread_local const um_context *checking;

static const struct {
    uint32_t bit;
    const char *name;
} feature_names[] = {
    {UM_AVX2, "avx2"},
    {UM_AVX512, "avx512"},
    {UM_AVX512_BF16, "avx512_bf16"},
    {UM_AVX512_VNNI, "avx512_vnni"},
    {UM_AMX, "amx"},
    {UM_NEON, "neon"},
    {UM_MATRIX, "matrix"},
    {UM_CLUSTERS, "clusters"},
    {UM_BLAS, "blas"},
    {UM_HOPPER, "hopper"},
    {UM_BLAS_BF16, "blas_bf16"},
    {UM_SCALED_MFMA, "scaled_mfma"},
    {UM_BLOCK_WAITS, "block_waits"},
};

/* A child forked while another thread was opening a device must not inherit the lock held. */
static void reset_lock(void) { pthread_mutex_init(&opening, NULL); }
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, reset_lock);
}

const char *um_backend_name(int32_t backend) {
    return backend >= 0 && backend < UM_COUNT(backends) ? backends[backend].name : NULL;
}

void um_backend_replace(int32_t backend, const um_backend_ops *ops) { backends[backend].ops = ops; }

um_device_text um_device_label(um_device device) {
    um_device_text out = {"cpu"};
    const char *name = um_backend_name(device.backend);
    if (device.backend != UM_CPU || device.index != 0)
        snprintf(out.text, sizeof out.text, "%s:%d", name ? name : "unknown", device.index);
    return out;
}

um_status um_device_count(int32_t backend, int32_t *count) {
    if (!count)
        return um_fail(UM_INVALID, "count is a null pointer");
    *count = 0;
    if (!um_backend_name(backend))
        return um_fail(UM_INVALID, "device back end %d is not a um_backend", backend);
    UM_TRY(backends[backend].ops->count(count));
    *count = (int32_t)um_min(*count, MAX_DEVICES);
    return UM_OK;
}

static void list_features(um_context *context) {
    char *text = context->info.features;
    for (int i = 0; i < UM_COUNT(feature_names); i++) {
        size_t used = strlen(text);
        if (context->features & feature_names[i].bit)
            snprintf(text + used, sizeof context->info.features - used, "%s%s", used ? " " : "",
                     feature_names[i].name);
    }
}

static um_status attach_and_check(um_device device, device_slot *slot) {
    um_context *context = &slot->context;
    if (!slot->attached) {
        *context = (um_context){.device = device, .ops = backends[device.backend].ops};
        UM_TRY(context->ops->open(context));
        if (!um_context_is_cpu(context) && !UM_TARGET_IS_OPENCL(context->target))
            context->features |= UM_BLOCK_WAITS;
        slot->attached = true;
    }
    checking = context;
    um_status status = um_check_known_answers(context);
    checking = NULL;
    UM_TRY(status);
    list_features(context);
    slot->opened = true;
    return UM_OK;
}

/* `slot` is NULL for a device that cannot exist. */
static um_status open_device(um_device device, device_slot *slot) {
    int32_t count;
    UM_TRY(um_device_count(device.backend, &count));
    if (!slot || device.index >= count)
        return um_fail(UM_INVALID, "there is no device %s: that back end has %d",
                       um_device_label(device).text, count);

    pthread_mutex_lock(&opening);
    um_status status = slot->opened ? UM_OK : attach_and_check(device, slot);
    pthread_mutex_unlock(&opening);
    return status;
}

um_status um_context_get(um_device device, const um_context **context) {
    bool can_exist =
        um_backend_name(device.backend) && device.index >= 0 && device.index < MAX_DEVICES;
    device_slot *slot = can_exist ? &slots[device.backend][device.index] : NULL;
    if (!slot || (!slot->opened && checking != &slot->context))
        UM_TRY(open_device(device, slot));
    *context = &slot->context;
    return UM_OK;
}

um_status um_device_describe(um_device device, um_device_info *info) {
    const um_context *context;
    UM_TRY(um_check_struct("info", info, sizeof *info));
    UM_TRY(um_context_get(device, &context));
    uint32_t size = info->size;
    *info = context->info;
    info->size = size;
    return UM_OK;
}

um_status um_device_prepare(um_device device) {
    const um_context *context;
    UM_TRY(um_context_get(device, &context));
    return context->ops->prepare ? context->ops->prepare(context) : UM_OK;
}

um_status um_stream_wait(um_device device, void *stream) {
    const um_context *context;
    UM_TRY(um_context_get(device, &context));
    return context->ops->wait ? context->ops->wait(context, stream) : UM_OK;
}
