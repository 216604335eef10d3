/* Devices and their memory. Loading the library touches no driver; the first call that names a
 * GPU back end opens it. No call changes the thread's current device. */
#ifndef UNMOAT_DEVICE_H
#define UNMOAT_DEVICE_H

#include "core.h"

UM_BEGIN_DECLS

/* "cpu", "cuda", "hip", "opencl", or NULL past the last back end. */
UM_API const char *um_backend_name(int32_t backend);

/* UM_UNAVAILABLE, with a count of 0 and the reason, if the back end has no driver or device. */
UM_API um_status um_device_count(int32_t backend, int32_t *count);

/* How far this project has checked the code that a device runs. */
typedef enum {
    UM_EVIDENCE_COMPILED = 0,
    UM_EVIDENCE_SIMULATOR = 1,
    UM_EVIDENCE_HARDWARE = 2
} um_evidence;

typedef struct {
    uint32_t size;
    int32_t evidence;   /* um_evidence */
    int32_t units;      /* multiprocessors, or the default number of CPU threads */
    int32_t wave_width; /* 0 on the CPU */
    int64_t memory_bytes;
    int64_t cache_bytes; /* the last level; 0 if unknown */
    char name[128];
    char architecture[32]; /* "sm_90", "x86_64" */
    char code[32];         /* the embedded code that it runs: "sm_90a", "ptx80", "native" */
    char driver[32];       /* its version; empty on the CPU */
    char features[128];    /* those that kernels need, separated by spaces */
    char warning[512];     /* what the user should know, such as a kernel that failed its check */
} um_device_info;

UM_API um_status um_device_describe(um_device device, um_device_info *info);

/* Loads every kernel and the vendor's BLAS now rather than on first use. After it, operations
 * neither allocate nor synchronise. */
UM_API um_status um_device_prepare(um_device device);

/* The memory is aligned to 64 bytes or more. Zero bytes give a NULL base, which may be freed. */
UM_API um_status um_memory_allocate(um_device device, int64_t bytes, void **base);
UM_API um_status um_memory_free(um_device device, void *base);

/* Copy from and to host memory, after the work already in `stream`. Complete on return. */
UM_API um_status um_memory_write(um_device device, void *base, int64_t offset_bytes,
                                 const void *host, int64_t bytes, void *stream);
UM_API um_status um_memory_read(um_device device, const void *base, int64_t offset_bytes,
                                void *host, int64_t bytes, void *stream);

/* Waits for the work in `stream`, and reports a fault in it. */
UM_API um_status um_stream_wait(um_device device, void *stream);

/* Reads a dense tensor, aligned to 16 bytes, and does nothing else. Its time is the floor under
 * any operation that must read as many bytes. */
UM_API um_status um_memory_scan(const um_tensor *tensor, const um_call *call);

UM_END_DECLS

#endif
