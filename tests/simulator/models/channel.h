/* A model of the primitives under unmoat/channel/device.h. Each rank runs on a host thread. */
#ifndef UM_SIMULATOR_MODELS_CHANNEL_H
#define UM_SIMULATOR_MODELS_CHANNEL_H

#include <time.h>

#include "kernel/targets.h"
#include "multicast.h"
#include "simulator.h"

#define UM_DEVICE static inline
#define UM_TURNS_PER_LOOK 4

UM_DEVICE uint64_t um_peer_load(const uint64_t *address) {
    return __atomic_load_n(address, __ATOMIC_RELAXED);
}
UM_DEVICE uint64_t um_peer_acquire(const uint64_t *address) {
    return __atomic_load_n(address, __ATOMIC_ACQUIRE);
}
UM_DEVICE void um_peer_store(uint64_t *address, uint64_t value) {
    __atomic_store_n(address, value, __ATOMIC_RELAXED);
}
UM_DEVICE void um_peer_release(uint64_t *address, uint64_t value) {
    __atomic_store_n(address, value, __ATOMIC_RELEASE);
}

UM_DEVICE um_word_pair um_peer_load_pair(const um_word_pair *address) {
    return (um_word_pair){{um_peer_load(&address->at[0]), um_peer_load(&address->at[1])}};
}

UM_DEVICE void um_peer_store_pair(um_word_pair *address, um_word_pair pair) {
    um_peer_store(&address->at[0], pair.at[0]);
    um_peer_store(&address->at[1], pair.at[1]);
}

UM_DEVICE uint64_t um_peer_add(uint64_t *address, uint64_t value) {
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}
UM_DEVICE void um_peer_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
UM_DEVICE void um_peer_pause(void) { sim_await_peer(); }

UM_DEVICE uint64_t um_peer_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#if UM_TARGET == UM_TARGET_SM90
#define UM_HAS_MULTICAST

UM_DEVICE void um_multicast_store(um_word_pair *address, um_word_pair pair) {
    sim_multicast_store(address, &pair);
}
UM_DEVICE void um_multicast_fence(void) {}
#endif

#endif
