/* What a back end offers to its vendor's library of collectives, which launches kernels of its own
 * into the caller's streams. */
#ifndef UM_DEVICE_GUESTS_H
#define UM_DEVICE_GUESTS_H

#include "device/device.h"

struct um_guest_ops {
    const char *library_name, *library_stem; /* "NCCL" and "libnccl" */
    const char *library_files[3];            /* ends with NULL */
    /* Runs the task with the device current, and then restores the caller's. The rest are for such
     * tasks. */
    um_status (*visit)(const um_context *context, um_status (*task)(void *argument),
                       void *argument);
    /* Lets this thread use the device while another captures a graph. */
    void (*ignore_captures)(void);
    um_status (*is_capturing)(void *stream, bool *is_capturing);
    um_status (*make_event)(void **event);
    void (*free_event)(void *event);
    um_status (*record_event)(void *event, void *stream);
    um_status (*query_event)(void *event, bool *has_passed);
};

#endif
