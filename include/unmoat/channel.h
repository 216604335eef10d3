/* Channels: what a GPU kernel needs to work with another rank's memory. um_comm_channel makes one
 * on the host. The functions are for kernels compiled by nvcc, hipcc or clang.
 *
 * A wait returns false once the communicator has failed, or its timeout has passed; the kernel
 * should then end, and um_comm_wait says why. A block may wait only on a block that is running, so
 * keep the grids of ranks that share a GPU within what it holds at once. */
#ifndef UNMOAT_CHANNEL_H
#define UNMOAT_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>

#define UM_CHANNEL_RANKS 64
#define UM_CHANNEL_SLOTS 256 /* semaphores between two ranks, which all their channels share */

typedef enum {
    UM_CHANNEL_LATE = 1,
    UM_CHANNEL_GONE = 2,
    UM_CHANNEL_DISAGREES = 3
} um_channel_fault;

/* In host memory that kernels reach. */
typedef struct {
    uint64_t stop, gone; /* written by the host; `gone` has a bit for each rank that has left */
    uint64_t fault;      /* by a kernel: a um_channel_fault, plus 256 times the peer */
    uint64_t calls[4];   /* with DISAGREES: this rank's call, and the peer's */
} um_channel_report;

typedef struct {
    uint64_t *failed; /* on the device */
    um_channel_report *report;
    uint64_t timeout_nanoseconds;
} um_channel_watch;

typedef struct {
    uint64_t *signals, *peers_signals, *sent, *waits; /* counts, one for each slot */
} um_semaphores;

typedef struct {
    char *local, *remote; /* this rank's memory, and the peer's */
    char *multicast;      /* or NULL */
    int64_t local_bytes, remote_bytes;
    int64_t peer;
    um_semaphores semaphores;
    um_channel_watch watch;
} um_channel;

#if defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__) || defined(__AMDGCN__) ||         \
    defined(UM_SIMULATED)
#include "channel/device.h"
#endif

#endif
