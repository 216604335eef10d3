/* The part of MPI that we use, declared by hand for the ABIs of MPICH and Open MPI.
 * tests/engines compares it with the real headers. */
#ifndef UM_COMM_ENGINES_MPI_LIBRARY_H
#define UM_COMM_ENGINES_MPI_LIBRARY_H

#include "core/status.h"
#include "device/library.h"

/* An int in MPICH and a pointer in Open MPI. On our little-endian targets one word passes either,
 * and receives either if it starts at 0. An array of them would suit only Open MPI. */
#ifndef UM_MPI_REAL_TYPES
typedef uintptr_t MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Op, MPI_Request;
typedef void MPI_Status;
#endif

/* Our name, MPI's, the value in MPICH, and the symbol whose address it is in Open MPI. */
#define UM_MPI_HANDLES(X)                                                                          \
    X(world, MPI_COMM_WORLD, 0x44000000, ompi_mpi_comm_world)                                      \
    X(byte, MPI_BYTE, 0x4c00010d, ompi_mpi_byte)                                                   \
    X(f32, MPI_FLOAT, 0x4c00040a, ompi_mpi_float)                                                  \
    X(sum, MPI_SUM, 0x58000003, ompi_mpi_op_sum)                                                   \
    X(errors_return, MPI_ERRORS_RETURN, 0x54000001, ompi_mpi_errors_return)

enum {
    UM_MPI_THREAD_MULTIPLE = 3,
    /* Room for either ABI's. */
    UM_MPI_STATUS_WORDS = 8,
    UM_MPI_ERROR_BYTES = 1024,
    UM_MPI_VERSION_BYTES = 8192
};

#define UM_MPI_FUNCTIONS(X)                                                                        \
    X(int, MPI_Get_library_version, (char *, int *))                                               \
    X(int, MPI_Error_string, (int, char *, int *))                                                 \
    X(int, MPI_Initialized, (int *))                                                               \
    X(int, MPI_Finalized, (int *))                                                                 \
    X(int, MPI_Init_thread, (int *, char ***, int, int *))                                         \
    X(int, MPI_Finalize, (void))                                                                   \
    X(int, MPI_Comm_size, (MPI_Comm, int *))                                                       \
    X(int, MPI_Comm_rank, (MPI_Comm, int *))                                                       \
    X(int, MPI_Comm_idup, (MPI_Comm, MPI_Comm *, MPI_Request *))                                   \
    X(int, MPI_Comm_set_errhandler, (MPI_Comm, MPI_Errhandler))                                    \
    X(int, MPI_Comm_free, (MPI_Comm *))                                                            \
    X(int, MPI_Isend, (const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *))        \
    X(int, MPI_Irecv, (void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *))              \
    X(int, MPI_Iscatterv,                                                                          \
      (const void *, const int *, const int *, MPI_Datatype, void *, int, MPI_Datatype, int,       \
       MPI_Comm, MPI_Request *))                                                                   \
    X(int, MPI_Test, (MPI_Request *, int *, MPI_Status *))                                         \
    X(int, MPI_Cancel, (MPI_Request *))                                                            \
    /* These wait without a deadline, and are only for benchmarks. */                              \
    X(int, MPI_Barrier, (MPI_Comm))                                                                \
    X(int, MPI_Allreduce, (const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm))             \
    X(int, MPI_Allgather, (const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm))

#define UM_MPI_HANDLE_MEMBER(name, theirs, value, symbol) uintptr_t name;

typedef struct {
    UM_MPI_FUNCTIONS(UM_SYMBOL_MEMBER)
    UM_MPI_HANDLES(UM_MPI_HANDLE_MEMBER)
    char version[64]; /* "MPICH Version: 4.0.2" or "Open MPI v4.1.4" */
} um_mpi_library;

/* Filled in once um_mpi_load has succeeded, which um_mpi_start sees to. */
extern um_mpi_library um_mpi;

/* Opens the process's MPI, or else the launcher's, by the rules of um_startup_ensure. */
um_status um_mpi_load(void);

/* How many processes the launcher started: 0 if there is none, and -1 if it does not say. */
int32_t um_mpi_launched_ranks(void);

typedef struct {
    char text[UM_MPI_ERROR_BYTES];
} um_mpi_error_text;

um_mpi_error_text um_mpi_describe(int error);

/* Gives MPI_Test's result. */
int um_mpi_test(MPI_Request *request, bool *is_done);

#endif
