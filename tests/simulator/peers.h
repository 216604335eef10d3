#ifndef UM_SIMULATOR_PEERS_H
#define UM_SIMULATOR_PEERS_H

/* As sim_install_backend, but with eight devices that reach each other's memory, and only the
 * collectives' kernels. A launch returns when it has run, so each rank needs its own thread. */
void sim_install_peers(void);

#endif
