/* A model of kernel/atomic.h. Fibers take turns, so a plain access is atomic. */
#ifndef UM_SIMULATOR_MODELS_ATOMIC_H
#define UM_SIMULATOR_MODELS_ATOMIC_H

UM_INLINE uint32_t sim_replace(uint32_t *address, uint32_t value) {
    const uint32_t old = *address;
    sim_progress();
    *address = value;
    return old;
}

UM_INLINE uint32_t um_atomic_add(uint32_t *address, uint32_t value) {
    return sim_replace(address, *address + value);
}
UM_INLINE uint32_t um_atomic_or(uint32_t *address, uint32_t value) {
    return sim_replace(address, *address | value);
}
UM_INLINE uint32_t um_atomic_min(uint32_t *address, uint32_t value) {
    return sim_replace(address, *address < value ? *address : value);
}
UM_INLINE uint32_t um_shared_atomic_max(uint32_t *address, uint32_t value) {
    return sim_replace(address, *address > value ? *address : value);
}
UM_INLINE uint32_t um_shared_atomic_swap_if(uint32_t *address, uint32_t expected, uint32_t value) {
    return sim_replace(address, *address == expected ? value : *address);
}

#define um_shared_atomic_add um_atomic_add
#define um_shared_atomic_or um_atomic_or
#define um_shared_atomic_min um_atomic_min

UM_INLINE void um_global_barrier(void) { sim_barrier(); }

#ifdef UM_HAS_BLOCK_WAITS
UM_INLINE uint32_t um_load_fresh(const uint32_t *address) { return *address; }
UM_INLINE uint64_t um_load_fresh64(const uint64_t *address) { return *address; }
UM_INLINE void um_store_fresh(uint32_t *address, uint32_t value) { sim_replace(address, value); }
UM_INLINE void um_store_fresh64(uint64_t *address, uint64_t value) {
    sim_progress();
    *address = value;
}
UM_INLINE void um_pause(void) { sim_spin(); }
#endif

#endif
