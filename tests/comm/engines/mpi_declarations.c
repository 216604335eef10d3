/* Compares our declarations of MPI with one implementation's header. Then, as a program that is
 * linked with it and initialises it, sees that a communicator takes that copy and leaves it
 * running.
 */
#include <mpi.h>

#include "../../check.h"
#include "comm/engines/mpi_library.h"
#include "unmoat/comm.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define FUNCTION(result, name, parameters)                                                         \
    CHECK_THAT(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define HANDLE(name, theirs, value, symbol)                                                        \
    CHECK_THAT(um_mpi.name == (uintptr_t)(theirs) && sizeof(theirs) <= sizeof(uintptr_t), #theirs);

// NOLINTNEXTLINE(readability-function-size)
static void compare_declarations(void) {
    UM_MPI_FUNCTIONS(FUNCTION)
    UM_MPI_HANDLES(HANDLE) // NOLINT(bugprone-sizeof-expression)
    CHECK((int)MPI_THREAD_MULTIPLE == UM_MPI_THREAD_MULTIPLE);
    CHECK(sizeof(MPI_Status) <= UM_MPI_STATUS_WORDS * sizeof(uint64_t));
    CHECK(MPI_MAX_ERROR_STRING <= UM_MPI_ERROR_BYTES);
    CHECK(MPI_MAX_LIBRARY_VERSION_STRING <= UM_MPI_VERSION_BYTES);
}

int main(void) {
    int ranks, rank, stray = 0, has_strayed;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Request anything;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &anything);

    um_comm *comm = NULL;
    const um_comm_options options = {
        .size = sizeof options, .flags = UM_COMM_START_BY_MPI, .cpu_engine = UM_ENGINE_MPI};
    if (!CHECK_THAT(um_comm_create(&options, &comm) == UM_OK, "%s", um_last_error()))
        return 1; // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the test has failed already
    compare_declarations();
    int32_t total = rank + 1;
    const um_tensor tensor = um_tensor_dense(&total, (um_device){0}, UM_I32, 1, &(int64_t){1});
    CHECK(um_comm_all_reduce(comm, &tensor, &tensor, UM_SUM, NULL) == UM_OK);
    CHECK(total == ranks * (ranks + 1) / 2);

    MPI_Test(&anything, &has_strayed, MPI_STATUS_IGNORE);
    CHECK(!has_strayed);
    MPI_Cancel(&anything);
    MPI_Wait(&anything, MPI_STATUS_IGNORE);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    CHECK(um_comm_barrier(comm) == UM_COMM_FAULT);
    um_comm_free(comm);
    return report_checks();
}
