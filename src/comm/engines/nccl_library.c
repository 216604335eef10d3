#include "comm/engines/nccl_library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define ROW(result, name, parameters) {#name, offsetof(um_nccl_library, name)},
static const um_symbol functions[] = {UM_NCCL_FUNCTIONS(ROW)};

static void *find_library(const um_guest_ops *guests) {
    const char *path = secure_getenv("UNMOAT_NCCL_LIBRARY");
    if (path && *path)
        return um_library_open((const char *[]){path, NULL});
    void *loaded = um_library_loaded(guests->library_stem);
    return loaded ? loaded : um_library_open(guests->library_files);
}

um_status um_nccl_load(const um_guest_ops *guests, um_nccl_library *library) {
    library->name = guests->library_name;
    void *found = find_library(guests);
    if (!found)
        return um_fail(UM_UNAVAILABLE,
                       "no %s (%s); install it, import PyTorch first, or name its file in "
                       "UNMOAT_NCCL_LIBRARY",
                       library->name, dlerror());
    const char *missing = um_library_bind(found, functions, UM_COUNT(functions), library);
    if (missing)
        return um_fail(UM_UNAVAILABLE, "%s is too old: it lacks %s, and 2.14 or later is needed",
                       library->name, missing);
    return UM_OK;
}

um_status um_nccl_check(const um_nccl_library *library, ncclResult_t result) {
    if (!result || result == UM_NCCL_IN_PROGRESS)
        return UM_OK;
    const char *detail = library->ncclGetLastError(NULL);
    return um_fail(UM_UNAVAILABLE, "%s failed: %s%s%.*s", library->name,
                   library->ncclGetErrorString(result), *detail ? ": " : "",
                   (int)strcspn(detail, "\n"), detail);
}
