/* The engine for GPUs that reach each other's memory. */
#ifndef UM_COMM_CHANNELS_CHANNELS_H
#define UM_COMM_CHANNELS_CHANNELS_H

#include "comm/channels/kernels/arena.h"
#include "comm/engine.h"
#include "device/peers.h"

/* Each rank's memory, as this rank sees it. */
typedef struct {
    bool is_used;
    char *addresses[UM_CHANNEL_RANKS];
    int64_t bytes[UM_CHANNEL_RANKS];
    bool is_opened[UM_CHANNEL_RANKS]; /* from its handle */
    um_memory_handle handles[UM_CHANNEL_RANKS];
    char *multicast;
} um_region;

/* An arena, which ranks of its process keep alive while they may still write to it. */
typedef struct um_held_arena um_held_arena;

typedef struct {
    um_engine engine;
    um_group *group;
    const um_context *context;
    int32_t ranks, rank;
    int32_t most_blocks;   /* the same on every rank */
    bool shares_addresses; /* all ranks are threads on one GPU */
    bool shares_device;    /* another thread's rank is on this GPU */
    bool uses_packets, goes_directly;
    um_region arenas;
    um_held_arena *held[UM_CHANNEL_RANKS];
    um_region regions[UM_MOST_REGIONS]; /* from 1 */
    um_channel_watch watch;
    um_group_listener listener;
} um_channels;

UM_INLINE um_arena *um_channels_arena(const um_channels *channels, int32_t rank) {
    return (um_arena *)channels->arenas.addresses[rank];
}

/* A collective call. After a failure, which every rank has, the region is closed. */
um_status um_region_share(um_channels *channels, char *memory, int64_t bytes,
                          const um_comm_mapping *mapping, um_region *region);
void um_region_close(um_channels *channels, um_region *region);

/* Where other ranks find this memory, or UM_OUT_OF_REACH. */
uint64_t um_region_place(const um_channels *channels, const char *memory, int64_t bytes);

um_status um_channels_launch(um_channels *channels, const um_collective *collective);
/* Runs each kernel idly, since loading one may wait for the device, and so for another rank. */
um_status um_channels_load_kernels(um_channels *channels);

#endif
