/* What the files of the OpenCL back end share. */
#ifndef UM_DEVICE_OPENCL_STATE_H
#define UM_DEVICE_OPENCL_STATE_H

#include <pthread.h>

#include "device/opencl/sources.h"
#include "device/opencl/traits.h"

/* A queue, and the context that its buffers and programs must belong to. */
typedef struct {
    cl_command_queue queue;
    cl_context owner;
} um_opencl_queue;

typedef struct um_opencl_program um_opencl_program;

typedef struct {
    cl_device_id device;
    um_opencl_traits traits;
    um_opencl_options options;
    um_opencl_queue own;
    pthread_mutex_t listing; /* guards the list, not the programs in it */
    um_opencl_program *programs;
} um_opencl_state;

/* checks.c: what the caller hands us. */

/* The caller's queue if we can use it, or for NULL our own. */
um_status um_opencl_resolve_queue(const um_context *context, void *stream, um_opencl_queue *queue);
um_status um_opencl_locate(const um_context *context, const um_buffer_use *use, void *stream,
                           um_buffer *place);

/* build.c: from the cache if possible, and else from the text. */
um_status um_opencl_build(const um_opencl_state *state, cl_context owner,
                          const um_opencl_source *source, int32_t dtype, cl_program *program);

/* programs.c: those that have been built, for each context. */
um_status um_opencl_launch(const um_context *context, const um_launch *launch, void *stream);
um_status um_opencl_build_all(const um_context *context, void *stream);
void um_opencl_drop_programs(const um_context *context, cl_context owner);

#endif
