#include "multicast.h"

#include <string.h>
#include <sys/mman.h>

#include "simulator.h"

enum { MAX_MEMORIES = 64, STORE_BYTES = 16 };

static _Thread_local struct {
    char *address, *memories[MAX_MEMORIES];
    int count;
    int64_t bytes, stores;
} bound;

void *sim_multicast_bind(void *const *memories, int count, int64_t bytes) {
    if (bound.address)
        munmap(bound.address, (size_t)bound.bytes);
    bound.address = mmap(NULL, (size_t)bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bound.address == MAP_FAILED || count > MAX_MEMORIES)
        sim_fault("a multicast object beyond the simulator's limits");
    memcpy((void *)bound.memories, (const void *)memories, (size_t)count * sizeof *memories);
    bound.count = count;
    bound.bytes = bytes;
    return bound.address;
}

void sim_multicast_store(void *address, const void *value) {
    const int64_t offset = (int64_t)((uintptr_t)address - (uintptr_t)bound.address);
    if (offset < 0 || offset > bound.bytes - STORE_BYTES || offset % STORE_BYTES)
        sim_fault("a multicast store that is misaligned, or to a plain address");
    for (int i = 0; i < bound.count; i++)
        memcpy(bound.memories[i] + offset, value, STORE_BYTES);
    bound.stores++;
}

int64_t sim_multicast_stores(void) { return bound.stores; }
