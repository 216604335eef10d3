/* What a test may set and see of the stand-in libcuda. It runs no kernel. */
#ifndef UM_TESTS_STAND_IN_DRIVER_H
#define UM_TESTS_STAND_IN_DRIVER_H

#include <stdbool.h>

typedef struct {
    int version, devices, capability;
    unsigned init_result, allocate_result, load_result, launch_result;
    const void *busy_stream, *captured_stream;
    void (*during_launch)(const void *stream);

    int depth, current; /* of the stack of contexts, and the device on top */
    int retains[8];     /* of each primary context, which is the address of its count */
    char memory[1024];  /* the one allocation */
    int loads, launches, launch_device;
    unsigned capture_mode;
    bool launch_overlapped, frees_safely, has_spoiled_capture;
    const void *launch_stream;
    const char *loaded_image;
} stand_in_state;

extern stand_in_state stand_in;

#endif
