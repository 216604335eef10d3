/* Addresses at which a store reaches several devices' memory. Any other access faults. */
#ifndef UM_SIMULATOR_MULTICAST_H
#define UM_SIMULATOR_MULTICAST_H

#include <stdint.h>

/* Each host thread has one binding, which this replaces. */
void *sim_multicast_bind(void *const *memories, int count, int64_t bytes);
/* Of 16 bytes. */
void sim_multicast_store(void *address, const void *value);
/* How many this thread has made. */
int64_t sim_multicast_stores(void);

#endif
