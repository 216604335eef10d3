/* The kernel files as text, each with its includes in place. The build generates the table. */
#ifndef UM_DEVICE_OPENCL_SOURCES_H
#define UM_DEVICE_OPENCL_SOURCES_H

#include <stdbool.h>

typedef struct {
    const char *module, *text;
    bool is_matrix; /* it needs UM_MATRIX, and makes a program for each 16-bit dtype */
    bool needs_doubles;
} um_opencl_source;

/* Ends with a zeroed row. */
extern const um_opencl_source um_opencl_sources[];

#endif
