#ifndef UM_DEVICE_COPY_H
#define UM_DEVICE_COPY_H

#include "device/operation.h"

typedef enum { UM_GATHER, UM_SCATTER } um_copy_direction;

/* Gathers a view that has elements into its dense copy, or scatters the copy back. */
um_status um_copy_view(const um_job *job, const um_tensor *view, um_buffer dense,
                       um_copy_direction direction);

#endif
