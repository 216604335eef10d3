/* The primitives of channel/device.h on AMD. Flags must lie in uncached or fine-grained memory. */
#ifndef UNMOAT_CHANNEL_AMD_H
#define UNMOAT_CHANNEL_AMD_H

#ifdef __HIP__
#define UM_DEVICE static inline __attribute__((device, always_inline, unused))
#else
#define UM_DEVICE static inline __attribute__((always_inline, unused))
#endif
#define UM_TURNS_PER_LOOK 128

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
    const um_word_pair pair = {{um_peer_load(&address->at[0]), um_peer_load(&address->at[1])}};
    return pair;
}

UM_DEVICE void um_peer_store_pair(um_word_pair *address, um_word_pair pair) {
    um_peer_store(&address->at[0], pair.at[0]);
    um_peer_store(&address->at[1], pair.at[1]);
}

UM_DEVICE uint64_t um_peer_add(uint64_t *address, uint64_t value) {
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}
UM_DEVICE void um_peer_fence(void) { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, ""); }
UM_DEVICE void um_peer_pause(void) { __builtin_amdgcn_s_sleep(1); }

/* The steady counter runs at 25 MHz on gfx90a, and at 100 MHz on later cards. */
UM_DEVICE uint64_t um_peer_nanoseconds(void) {
#ifdef __gfx90a__
    return __builtin_readsteadycounter() * 40;
#else
    return __builtin_readsteadycounter() * 10;
#endif
}

#endif
