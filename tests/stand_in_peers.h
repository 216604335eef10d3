/* What a test may set and see of peer access, in the stand-ins for CUDA and HIP. */
#ifndef UM_TESTS_STAND_IN_PEERS_H
#define UM_TESTS_STAND_IN_PEERS_H

#include <stdbool.h>

typedef struct {
    bool denies_access;

    bool reaches[2][2];
    int waits[2];
    void *opened; /* from a handle. As in old drivers, it cannot be opened again */
} stand_in_peer_state;

extern stand_in_peer_state stand_in_peers;

#endif
