/* Other processes' allocations. Not every driver lets a process open one twice, so this counts. */
#ifndef UM_DEVICE_OPENED_MEMORY_H
#define UM_DEVICE_OPENED_MEMORY_H

#include "device/peers.h"

/* `open` gives the start of the allocation. It is called only if that is not open yet. */
um_status um_opened_memory_hold(const um_context *context, const um_memory_handle *handle,
                                um_status (*open)(const um_memory_handle *handle, void **base),
                                void **address);
/* `close` is called only for the last holder. */
um_status um_opened_memory_drop(const um_context *context, const um_memory_handle *handle,
                                um_status (*close)(void *base));

#endif
