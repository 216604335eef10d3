/* The functions of unmoat/channel.h, which includes this. Each vendor supplies, for all GPUs and
 * the host to see:
 *
 *   um_peer_load, um_peer_store       8 bytes, whole, ordering nothing
 *   um_peer_acquire, um_peer_release  the same, ordering what follows and what came before
 *   um_peer_load_pair, um_peer_store_pair   two such words, aligned to 16 bytes
 *   um_peer_fence; um_peer_add, an atomic within the device; um_peer_pause; um_peer_nanoseconds
 *   um_multicast_store(address, 16 bytes), with UM_HAS_MULTICAST */
#ifndef UNMOAT_CHANNEL_DEVICE_H
#define UNMOAT_CHANNEL_DEVICE_H

typedef struct __attribute__((aligned(16))) {
    uint64_t at[2];
} um_word_pair;

#if defined(UM_SIMULATED)
#include "models/channel.h"
#elif defined(__HIP__) || defined(__AMDGCN__)
#include "amd.h"
#else
#include "nvidia.h"
#endif

/* The state of one wait. It starts zeroed. */
typedef struct {
    uint32_t turns, peer_has_gone;
    uint64_t since;
} um_patience;

/* Fails the communicator. Only the first fault is reported, and only its reporter gets true; it
 * must then call um_channel_report_fault. */
UM_DEVICE bool um_channel_claim_fault(const um_channel_watch *watch) {
    return um_peer_add(watch->failed, 1) == 0;
}

UM_DEVICE void um_channel_report_fault(const um_channel_watch *watch, int fault, int peer) {
    um_peer_release(&watch->report->fault, (uint64_t)fault + 256 * (uint64_t)peer);
}

/* For each turn of a loop that waits for `peer`. Host memory is slow, so few turns look at it. */
UM_DEVICE bool um_channel_keep_waiting(const um_channel_watch *watch, int peer,
                                       um_patience *patience) {
    um_peer_pause();
    if (++patience->turns % UM_TURNS_PER_LOOK)
        return true;
    const uint64_t now = um_peer_nanoseconds();
    if (!patience->since)
        patience->since = now;
    if (um_peer_load(watch->failed))
        return false;
    if (now - patience->since < 100000)
        return true;
    if (um_peer_load(&watch->report->stop)) {
        um_channel_claim_fault(watch);
        return false;
    }
    if (patience->peer_has_gone || now - patience->since > watch->timeout_nanoseconds) {
        if (um_channel_claim_fault(watch))
            um_channel_report_fault(
                watch, patience->peer_has_gone ? UM_CHANNEL_GONE : UM_CHANNEL_LATE, peer);
        return false;
    }
    /* What it sent before it left may not have been looked for yet. */
    patience->peer_has_gone = (uint32_t)(um_peer_acquire(&watch->report->gone) >> peer & 1);
    return true;
}

/* One thread calls each. A signal follows what the block wrote before a barrier that came first,
 * and after a wait and a barrier the block sees that. */
UM_DEVICE void um_channel_signal(const um_channel *channel, int slot) {

    um_peer_release(channel->semaphores.peers_signals + slot, ++channel->semaphores.sent[slot]);
}

UM_DEVICE bool um_channel_wait(const um_channel *channel, int slot) {
    const uint64_t wanted = ++channel->semaphores.waits[slot];
    um_patience patience = {0, 0, 0};
    while (um_peer_load(channel->semaphores.signals + slot) < wanted)
        if (!um_channel_keep_waiting(&channel->watch, (int)channel->peer, &patience))
            return false;
    um_peer_acquire(channel->semaphores.signals + slot);
    return true;
}

UM_DEVICE void um_channel_copy(char *to, const char *from, int64_t bytes, int64_t thread,
                               int64_t threads) {
    const int64_t pairs = ((uint64_t)to | (uint64_t)from) % 16 ? 0 : bytes / 16;
    for (int64_t i = thread; i < pairs; i += threads)
        ((um_word_pair *)to)[i] = ((const um_word_pair *)from)[i];
    for (int64_t i = 16 * pairs + thread; i < bytes; i += threads)
        to[i] = from[i];
}

/* Each of `threads` threads calls these with its number. They are fastest aligned to 16 bytes. */
UM_DEVICE void um_channel_put(const um_channel *channel, int64_t remote_offset,
                              int64_t local_offset, int64_t bytes, int64_t thread,
                              int64_t threads) {
    um_channel_copy(channel->remote + remote_offset, channel->local + local_offset, bytes, thread,
                    threads);
}

UM_DEVICE void um_channel_get(const um_channel *channel, int64_t local_offset,
                              int64_t remote_offset, int64_t bytes, int64_t thread,
                              int64_t threads) {
    um_channel_copy(channel->local + local_offset, channel->remote + remote_offset, bytes, thread,
                    threads);
}

/* A packet is 8 bytes: a word and a flag, which arrive together and so need no signal. The flag
 * must differ from the one that the place holds. */
UM_DEVICE uint64_t um_packet(uint32_t word, uint32_t flag) { return word | (uint64_t)flag << 32; }

UM_DEVICE bool um_packet_await(const um_channel_watch *watch, int peer, const uint64_t *place,
                               uint32_t flag, uint32_t *word) {
    um_patience patience = {0, 0, 0};
    uint64_t packet;
    while ((packet = um_peer_load(place)) >> 32 != flag)
        if (!um_channel_keep_waiting(watch, peer, &patience))
            return false;
    *word = (uint32_t)packet;
    return true;
}

/* Places are counted in packets, from the start of the receiver's memory. */
UM_DEVICE void um_channel_put_packet(const um_channel *channel, int64_t place, uint32_t word,
                                     uint32_t flag) {
    um_peer_store((uint64_t *)channel->remote + place, um_packet(word, flag));
}

UM_DEVICE bool um_channel_get_packet(const um_channel *channel, int64_t place, uint32_t flag,
                                     uint32_t *word) {
    return um_packet_await(&channel->watch, (int)channel->peer,
                           (const uint64_t *)channel->local + place, flag, word);
}

#endif
