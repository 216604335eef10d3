/* A model of kernel/lanes.h. */
#ifndef UM_SIMULATOR_MODELS_LANES_H
#define UM_SIMULATOR_MODELS_LANES_H

UM_INLINE uint32_t um_shuffle(uint32_t bits, int lane) {
    return UM_EXCHANGE_WIDTH > 1 ? sim_shuffle(bits, lane) : bits;
}

#ifdef UM_HAS_VOTES
UM_INLINE uint64_t um_vote(bool yes) { return sim_vote(yes); }
#endif

UM_INLINE int um_count_bits(uint32_t bits) { return __builtin_popcount(bits); }
UM_INLINE int um_leading_zeros(uint32_t bits) { return bits ? __builtin_clz(bits) : 32; }

#endif
