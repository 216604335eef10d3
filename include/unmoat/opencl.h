/* For callers with their own OpenCL context. Give your in-order cl_command_queue as um_call.stream,
 * and cl_mem buffers of its context as the tensors' bases and the workspace. Buffers from
 * um_memory_allocate belong to a context of ours, which a NULL stream stands for.
 *
 * Every `queue` here is a cl_command_queue. */
#ifndef UNMOAT_OPENCL_H
#define UNMOAT_OPENCL_H

#include "core.h"

UM_BEGIN_DECLS

/* The device to name in tensors that are used on this queue. */
UM_API um_status um_opencl_queue_device(void *queue, um_device *device);

/* Builds every program for the queue's context and device now, rather than on first use. */
UM_API um_status um_opencl_queue_prepare(void *queue);

/* Releases those programs, which otherwise keep the context alive as long as the process. No other
 * call may be using the context; a later one builds them again. */
UM_API um_status um_opencl_queue_forget(void *queue);

UM_END_DECLS

#endif
