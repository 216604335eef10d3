#ifndef UM_SIMULATOR_BACKEND_H
#define UM_SIMULATOR_BACKEND_H

#include "device/device.h"

/* If set, it sees each launch. */
extern void (*sim_watch_launch)(const um_launch *launch);

/* What the device has beyond its target's features. */
extern uint32_t sim_added_features;

/* The simulator of UM_TARGET. */
um_backend_ops sim_backend(void);
/* Puts it in the place of the CUDA back end. */
void sim_install_backend(void);

#endif
