/* The primitives of channel/device.h on NVIDIA, from sm_70. */
#ifndef UNMOAT_CHANNEL_NVIDIA_H
#define UNMOAT_CHANNEL_NVIDIA_H

#ifdef __NVCC__
#define UM_DEVICE static __device__ __forceinline__
#else
#define UM_DEVICE static inline __attribute__((device, always_inline, unused))
#endif
#define UM_TURNS_PER_LOOK 128

UM_DEVICE uint64_t um_peer_load(const uint64_t *address) {
    uint64_t value;
    asm volatile("ld.relaxed.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

UM_DEVICE uint64_t um_peer_acquire(const uint64_t *address) {
    uint64_t value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

UM_DEVICE void um_peer_store(uint64_t *address, uint64_t value) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

UM_DEVICE void um_peer_release(uint64_t *address, uint64_t value) {
    asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

UM_DEVICE um_word_pair um_peer_load_pair(const um_word_pair *address) {
    um_word_pair pair;
    asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(pair.at[0]), "=l"(pair.at[1])
                 : "l"(address)
                 : "memory");
    return pair;
}

UM_DEVICE void um_peer_store_pair(um_word_pair *address, um_word_pair pair) {
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(pair.at[0]),
                 "l"(pair.at[1])
                 : "memory");
}

UM_DEVICE uint64_t um_peer_add(uint64_t *address, uint64_t value) {
    asm volatile("atom.global.add.u64 %0, [%1], %0;" : "+l"(value) : "l"(address) : "memory");
    return value;
}

UM_DEVICE void um_peer_fence(void) { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
UM_DEVICE void um_peer_pause(void) {}

UM_DEVICE uint64_t um_peer_nanoseconds(void) {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
#define UM_HAS_MULTICAST

UM_DEVICE void um_multicast_store(um_word_pair *address, um_word_pair pair) {
    asm volatile("{.reg .b32 a, b, c, d; mov.b64 {a, b}, %1; mov.b64 {c, d}, %2;"
                 "multimem.st.relaxed.sys.global.v4.f32 [%0], {a, b, c, d};}" ::"l"(address),
                 "l"(pair.at[0]), "l"(pair.at[1])
                 : "memory");
}

/* Between stores to a multicast address and loads of the same memory at its own. */
UM_DEVICE void um_multicast_fence(void) { asm volatile("fence.proxy.alias;" ::: "memory"); }
#endif

#endif
