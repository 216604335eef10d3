#include "peers.h"

#include <stdio.h>
#include <sys/mman.h>

#include "backend.h"
#include "device/peers.h"
#include "simulator.h"

/* Few units, so that small cases go round the stages several times. */
enum { DEVICES = 8, UNITS = 3, PAGE_BYTES = 4096 };

static um_status count(int32_t *devices) {
    *devices = DEVICES;
    return UM_OK;
}

static um_status open_plain(um_context *context) {
    UM_TRY(sim_backend().open(context));
    context->features = 0;
    context->info.units = UNITS;
    return UM_OK;
}

/* Pages are zeroed only when touched, and a peer's use after a free faults. The first holds the
 * length, and the last is a guard. */
static um_status allocate(const um_context *context, int64_t bytes, void **base) {
    const size_t length = (size_t)um_round_up(bytes, PAGE_BYTES) + 2 * (size_t)PAGE_BYTES;
    char *pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + length - PAGE_BYTES, PAGE_BYTES, PROT_NONE))
        sim_fault("the host is out of memory");
    *(size_t *)pages = length;
    *base = pages + PAGE_BYTES;
    return UM_OK;
}

static um_status release(const um_context *context, void *base) {
    size_t *length = (size_t *)((char *)base - PAGE_BYTES);
    munmap(length, *length);
    return UM_OK;
}

static um_status identify(const um_context *context, um_device_identity *identity) {
    *identity = (um_device_identity){0};
    snprintf(identity->bytes, sizeof identity->bytes, "simulated %d", context->device.index);
    return UM_OK;
}

static um_status reach(const um_context *context, const um_device_identity *peer) { return UM_OK; }

static um_status export_memory(const um_context *context, void *address, um_memory_handle *handle) {
    *handle = (um_memory_handle){0};
    return UM_OK;
}

static um_status open_memory(const um_context *context, const um_memory_handle *handle,
                             void **address) {
    return um_fail(UM_UNSUPPORTED, "simulated devices are reached only within their process");
}

static um_status close_memory(const um_context *context, const um_memory_handle *handle) {
    sim_fault("memory was closed that had not been opened");
}

static um_status wait_for_device(const um_context *context) { return UM_OK; }

void sim_install_peers(void) {
    static const um_peer_ops peers = {
        .identify = identify,
        .reach = reach,
        .allocate_flags = allocate,
        .allocate_host = allocate,
        .release_host = release,
        .export_memory = export_memory,
        .open_memory = open_memory,
        .close_memory = close_memory,
        .wait_for_device = wait_for_device,
    };
    static um_backend_ops simulated;
    simulated = sim_backend();
    simulated.count = count;
    simulated.open = open_plain;
    simulated.allocate = allocate;
    simulated.release = release;
    simulated.peers = &peers;
    um_backend_replace(UM_CUDA, &simulated);
}
