/* The GPU code that the build embedded. */
#ifndef UM_DEVICE_IMAGES_H
#define UM_DEVICE_IMAGES_H

#include "core/base.h"

typedef struct {
    const char *code;   /* "sm_90a", "ptx80", "gfx942" */
    const char *module; /* the kernel file's name, without ".c" */
    const char *bytes;  /* followed by a zero, for those that are text */
} um_image;

/* Ends with a zeroed row. */
extern const um_image um_images[];

#endif
