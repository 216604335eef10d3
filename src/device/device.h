/* An opened device, and the struct of functions behind which each back end stands. */
#ifndef UM_DEVICE_DEVICE_H
#define UM_DEVICE_DEVICE_H

#include "core/features.h"
#include "core/status.h"
#include "kernel/tile_map.h"
#include "unmoat/device.h"

/* A place in device memory. Only a back end may add the two parts. */
typedef struct {
    void *base;
    int64_t offset_bytes;
} um_buffer;

UM_INLINE um_buffer um_buffer_at(um_buffer buffer, int64_t bytes) {
    return (um_buffer){buffer.base, buffer.offset_bytes + bytes};
}

/* For CPU kernels. An absent buffer gives NULL. */
UM_INLINE void *um_buffer_pointer(um_buffer buffer) {
    return buffer.base ? (char *)buffer.base + buffer.offset_bytes : NULL;
}

/* How far a place lies past a multiple of `bytes`, a power of two. An OpenCL base is a handle to
 * memory that is itself aligned. */
UM_INLINE int64_t um_misalignment(um_device device, um_buffer buffer, int64_t bytes) {
    uint64_t base = device.backend == UM_OPENCL ? 0 : (uintptr_t)buffer.base;
    return (int64_t)((base + (uint64_t)buffer.offset_bytes) & (uint64_t)(bytes - 1));
}

#define UM_MAX_BUFFERS 10
#define UM_MAX_CLUSTER 8

/* A GPU kernel takes its buffers, then one struct of scalars. */
typedef struct {
    const char *module;   /* the kernel file's name, without ".c" */
    const char *function; /* a string that lives as long as the library */
    int32_t dtype; /* if the file has entry points for each dtype, that of this one; else 0 */
    int64_t blocks;
    int32_t threads;
    int32_t shared_bytes;
    int32_t cluster; /* blocks to a cluster; 0 or 1 for none */
    /* The kernel calls um_wait_for_inputs before it touches global memory, so it may start
     * while the one before it still runs. */
    bool overlaps;
    /* Its blocks all run at once, and wait for other ranks' blocks of the same or a lower number.
     */
    bool meets_peers;
    /* One of those ranks is a thread of this process on this GPU. */
    bool shares_device;
    int32_t buffer_count;
    um_buffer buffers[UM_MAX_BUFFERS];
    const void *args;
    int32_t args_bytes;
} um_launch;

UM_INLINE void um_launch_set_buffers(um_launch *launch, const um_buffer *buffers, int32_t count) {
    launch->buffer_count = count;
    for (int i = 0; i < count; i++)
        launch->buffers[i] = buffers[i];
}

#define UM_SET_BUFFERS(launch, ...)                                                                \
    um_launch_set_buffers(&(launch), (um_buffer[]){__VA_ARGS__},                                   \
                          UM_COUNT(((um_buffer[]){__VA_ARGS__})))

/* out[m, n] = a[m, k] * b + bias[n], all dense and of one dtype, summed in f32. For i8, out is
 * i32, b is transposed, there is no bias, and the rows of all three are multiples of 16 bytes. */
typedef struct {
    int64_t m, n, k;
    int32_t dtype;
    bool b_is_transposed; /* b is stored [n, k] */
    um_buffer a, b, bias, out;
} um_product;

/* Dense rows, for a copy engine to fetch in boxes. A box is 128 bytes wide, and lands swizzled.
 * row_bytes is a multiple of 16. */
typedef struct {
    um_buffer buffer;
    int64_t rows, row_bytes;
    int32_t box_rows;
} um_tiled_array;

/* The bytes of a caller's buffer that a call touches. */
typedef struct {
    const char *name;
    void *base;
    int64_t first_byte, bytes;
    bool kernel_reads, kernel_writes;
} um_buffer_use;

typedef struct um_context um_context;
typedef struct um_peer_ops um_peer_ops;   /* in peers.h */
typedef struct um_guest_ops um_guest_ops; /* in guests.h */

typedef struct {
    um_status (*count)(int32_t *count);
    /* Fills in all of the context but `device` and `ops`. Called once for each device. */
    um_status (*open)(um_context *context);
    um_status (*allocate)(const um_context *context, int64_t bytes, void **base);
    um_status (*release)(const um_context *context, void *base);
    um_status (*write)(const um_context *context, um_buffer to, const void *host, int64_t bytes,
                       void *stream);
    um_status (*read)(const um_context *context, um_buffer from, void *host, int64_t bytes,
                      void *stream);
    /* The rest are NULL where a back end has no use for them. */
    um_status (*prepare)(const um_context *context);
    um_status (*wait)(const um_context *context, void *stream);
    um_status (*launch)(const um_context *context, const um_launch *launch, void *stream);
    um_status (*multiply)(const um_context *context, const um_product *product, void *stream);
    um_status (*map_tiles)(const um_context *context, const um_tiled_array *array,
                           um_tile_map *map);
    /* Where a base is a handle, not an address. Refuses a use that the buffer or the stream does
     * not allow, and gives the place of its first byte in the allocation that holds it. */
    um_status (*locate)(const um_context *context, const um_buffer_use *use, void *stream,
                        um_buffer *place);
    const um_peer_ops *peers;
    const um_guest_ops *guests;
} um_backend_ops;

struct um_context {
    um_device device;
    const um_backend_ops *ops;
    uint32_t features;
    bool lacks_doubles; /* as Intel's Arc does */
    um_device_info info;
    int32_t target; /* the um_target of kernel/targets.h that its code was compiled for */
    /* How many blocks that each fill a unit run at once, in clusters of each size. */
    int32_t cluster_blocks[UM_MAX_CLUSTER + 1];
    void *state; /* the back end's own */
};

extern const um_backend_ops um_cpu_backend, um_cuda_backend, um_hip_backend, um_opencl_backend;

/* Opens the device on first use. Contexts live as long as the process. */
um_status um_context_get(um_device device, const um_context **context);

/* The last step of opening a device, supplied by src/check since it uses the families. It takes
 * away the features whose kernels give wrong answers there, and says so in info.warning. */
um_status um_check_known_answers(um_context *context);

/* Puts the simulator in a back end's place, before that back end's first use. */
void um_backend_replace(int32_t backend, const um_backend_ops *ops);

UM_INLINE bool um_context_is_cpu(const um_context *context) {
    return context->device.backend == UM_CPU;
}

/* "cuda:1", for messages. */
typedef struct {
    char text[32];
} um_device_text;

um_device_text um_device_label(um_device device);

#endif
