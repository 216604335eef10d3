/* What a back end offers for GPUs that work together. Its bases are addresses. */
#ifndef UM_DEVICE_PEERS_H
#define UM_DEVICE_PEERS_H

#include "device/device.h"

/* The same for one GPU in every process, however they number it. */
typedef struct {
    char bytes[32];
} um_device_identity;

/* Names an allocation to other processes, and a place in it. */
typedef struct {
    char bytes[64];
    int64_t offset_bytes;
} um_memory_handle;

struct um_peer_ops {
    um_status (*identify)(const um_context *context, um_device_identity *identity);
    /* Lets this device reach the memory of another, or says why it cannot. For a GPU
     * that this process does not see it succeeds, and `open_memory` decides. */
    um_status (*reach)(const um_context *context, const um_device_identity *peer);
    /* Zeroed memory in which kernels see other GPUs' stores while they run. `release` frees it. */
    um_status (*allocate_flags)(const um_context *context, int64_t bytes, void **base);
    /* Zeroed host memory, which kernels reach at the same address. */
    um_status (*allocate_host)(const um_context *context, int64_t bytes, void **base);
    um_status (*release_host)(const um_context *context, void *base);
    /* Of any address within a plain allocation. */
    um_status (*export_memory)(const um_context *context, void *address, um_memory_handle *handle);
    /* In another process. An allocation may be opened several times, and is closed as often. */
    um_status (*open_memory)(const um_context *context, const um_memory_handle *handle,
                             void **address);
    um_status (*close_memory)(const um_context *context, const um_memory_handle *handle);
    um_status (*wait_for_device)(const um_context *context);
};

#endif
