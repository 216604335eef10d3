/* Built programs on disk. Any failure here only means that a program is built again. */
#ifndef UM_DEVICE_OPENCL_CACHE_H
#define UM_DEVICE_OPENCL_CACHE_H

#include "core/base.h"

/* What was stored under exactly this key, for the caller to free; or NULL. */
unsigned char *um_opencl_cache_load(const char *key, size_t *bytes);
void um_opencl_cache_store(const char *key, const unsigned char *binary, size_t bytes);

#endif
