#ifndef UM_SIMULATOR_BACKEND_H
#define UM_SIMULATOR_BACKEND_H

/* Puts the simulator of UM_TARGET in the place of the CUDA back end. */
void sim_install_backend(void);

#endif
