/* MPI's life in this process. */
#ifndef UM_COMM_ENGINES_MPI_SESSION_H
#define UM_COMM_ENGINES_MPI_SESSION_H

#include "comm/engines/mpi_library.h"

/* Whether MPI has been initialised and not yet finalised. It must have been loaded. */
bool um_mpi_is_running(void);

/* Initialises MPI unless the program has, in which case the program also finalises it. Gives the
 * size of MPI_COMM_WORLD and this process's rank there. */
um_status um_mpi_begin(double timeout_seconds, int32_t *ranks, int32_t *rank);

/* Says whether every process is known to be well. If not, the exit waits only briefly for them. */
void um_mpi_set_healthy(bool is_healthy);

#endif
