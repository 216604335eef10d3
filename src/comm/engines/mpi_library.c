#include "comm/engines/mpi_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/startup.h"

um_mpi_library um_mpi;

#define ROW(result, name, parameters) {#name, offsetof(um_mpi_library, name)},
static const um_symbol functions[] = {UM_MPI_FUNCTIONS(ROW)};

#define HANDLE_ROW(name, theirs, value, symbol) {&um_mpi.name, value, #symbol},
static const struct {
    uintptr_t *handle, in_mpich;
    const char *in_open_mpi;
} handles[] = {UM_MPI_HANDLES(HANDLE_ROW)};

int32_t um_mpi_launched_ranks(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    size = size ? size : getenv("PMI_SIZE");
    if (size)
        return (int32_t)strtol(size, NULL, 10);
    return getenv("PMIX_RANK") || getenv("PMI_PORT") ? -1 : 0;
}

static void *find_library(void) {
    const char *path = secure_getenv("UNMOAT_MPI_LIBRARY");
    if (path && *path)
        return um_library_open((const char *[]){path, NULL});
    static const char *const stems[] = {"libmpi", "libmpich", "libmpi_cray"};
    for (int i = 0; i < UM_COUNT(stems); i++) {
        void *loaded = um_library_loaded(stems[i]);
        if (loaded)
            return loaded;
    }
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return um_library_open((const char *[]){"libmpi.so.40", NULL});
    if (getenv("PMI_SIZE") || getenv("PMI_PORT"))
        return um_library_open((const char *[]){"libmpich.so.12", "libmpi.so.12", NULL});
    return um_library_open(
        (const char *[]){"libmpi.so.40", "libmpich.so.12", "libmpi.so.12", NULL});
}

/* A program that is linked with Open MPI holds copies of its objects, and only those are live. */
static uintptr_t find_object(void *library, const char *name) {
    void *first = dlsym(RTLD_DEFAULT, name);
    return (uintptr_t)(first ? first : dlsym(library, name));
}

static void keep_first_words(const char *version) {
    size_t kept = 0;
    for (; *version && !strchr(",\n", *version) && kept + 1 < sizeof um_mpi.version; version++)
        um_mpi.version[kept++] = (char)(*version == '\t' ? ' ' : *version);
}

static um_status load(void) {
    void *library = find_library();
    if (!library)
        return um_fail(UM_UNAVAILABLE,
                       "no MPI library (%s); install MPICH or Open MPI, or name its library in "
                       "UNMOAT_MPI_LIBRARY",
                       dlerror());
    const char *missing = um_library_bind(library, functions, UM_COUNT(functions), &um_mpi);
    if (missing)
        return um_fail(UM_UNAVAILABLE, "the MPI library lacks %s; MPI 3 is needed", missing);

    char version[UM_MPI_VERSION_BYTES] = "";
    int length;
    um_mpi.MPI_Get_library_version(version, &length);
    keep_first_words(version);
    const bool is_open_mpi = dlsym(library, handles[0].in_open_mpi);
    const bool is_mpich =
        strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel");
    /* The standard ABI of MPI 5 has other handles, whoever implements it. */
    int major = -1, minor;
    int (*get_abi)(int *, int *) = (int (*)(int *, int *))dlsym(library, "MPI_Abi_get_version");
    if (get_abi)
        get_abi(&major, &minor);
    if (major > 0 || !(is_open_mpi || is_mpich))
        return um_fail(UM_UNAVAILABLE, "%s has neither the ABI of MPICH nor that of Open MPI",
                       um_mpi.version);
    for (int i = 0; i < UM_COUNT(handles); i++) {
        *handles[i].handle =
            is_open_mpi ? find_object(library, handles[i].in_open_mpi) : handles[i].in_mpich;
        if (!*handles[i].handle)
            return um_fail(UM_UNAVAILABLE, "%s lacks %s", um_mpi.version, handles[i].in_open_mpi);
    }
    return UM_OK;
}

um_status um_mpi_load(void) {
    static um_startup startup = UM_STARTUP("MPI", load);
    return um_startup_ensure(&startup);
}

um_mpi_error_text um_mpi_describe(int error) {
    um_mpi_error_text described = {""};
    int length;
    if (um_mpi.MPI_Error_string(error, described.text, &length))
        snprintf(described.text, sizeof described.text, "error %d", error);
    described.text[strcspn(described.text, "\n")] = 0;
    return described;
}

int um_mpi_test(MPI_Request *request, bool *is_done) {
    uint64_t status[UM_MPI_STATUS_WORDS];
    int flag = 0;
    const int error = um_mpi.MPI_Test(request, &flag, status);
    *is_done = flag;
    return error;
}
