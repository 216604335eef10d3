/* What a test may set and see of the stand-in libamdhip64. Device memory is the host's. */
#ifndef UM_TESTS_STAND_IN_RUNTIME_H
#define UM_TESTS_STAND_IN_RUNTIME_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* As the simulator takes it: each buffer's address, then that of the struct. */
typedef struct {
    const char *function;
    void *const *parameters;
    int parameter_count, blocks, threads, shared_bytes;
} stand_in_launch;

typedef struct {
    int version, devices;
    const char *architectures[2];
    unsigned count_result, allocate_result, load_result, launch_result;
    void (*run)(const stand_in_launch *launch); /* without it, a launch does nothing */

    int current; /* the device */
    int allocations, loads, launches, launch_device;
    unsigned last_error, capture_mode;
    const void *launch_stream;
    const char *loaded_image;
} stand_in_state;

/* Loads the stand-in as a framework would load its own runtime. */
static inline stand_in_state *stand_in_load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    stand_in_state *state = library ? dlsym(library, "stand_in") : NULL;
    if (!state) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return state;
}

#endif
