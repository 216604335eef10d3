/* What the files of the CUDA back end share. */
#ifndef UM_DEVICE_CUDA_STATE_H
#define UM_DEVICE_CUDA_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "device/cuda/driver.h"
#include "device/device.h"

enum { UM_CUDA_MAX_MODULES = 64, UM_CUDA_FUNCTION_SLOTS = 1024 };

typedef struct {
    CUcontext primary; /* the one that the CUDA runtime, and so every framework, uses */
    pthread_mutex_t loading;
    CUmodule modules[UM_CUDA_MAX_MODULES]; /* in the order of the device's images */
    /* A hash table on the address of the name. Readers take no lock. */
    struct {
        _Atomic(const char *) name;
        CUfunction function;
    } functions[UM_CUDA_FUNCTION_SLOTS];
    _Atomic(void *) blas;
} um_cuda_state;

UM_INLINE um_cuda_address um_cuda_address_of(um_buffer buffer) {
    return buffer.base ? (uintptr_t)buffer.base + (um_cuda_address)buffer.offset_bytes : 0;
}

/* Loading is allowed while a graph is captured, but only if the thread says that it means it. */
UM_INLINE CUstreamCaptureMode um_cuda_begin_loading(um_cuda_state *state) {
    CUstreamCaptureMode mode = UM_CU_STREAM_CAPTURE_MODE_RELAXED;
    pthread_mutex_lock(&state->loading);
    um_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

UM_INLINE void um_cuda_end_loading(um_cuda_state *state, CUstreamCaptureMode mode) {
    um_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    pthread_mutex_unlock(&state->loading);
}

/* Sets the context's target, features and info.code from the best embedded code for a device of
 * compute capability `capability` (90 for 9.0), or from UNMOAT_CUDA_CODE. */
um_status um_cuda_choose_code(um_context *context, int capability);

/* The rest need the device's primary context to be current. */
um_status um_cuda_function(const um_context *context, const char *module, const char *name,
                           CUfunction *function);
um_status um_cuda_load_all(const um_context *context);

bool um_cuda_blas_found(void);
um_status um_cuda_blas_prepare(const um_context *context);
um_status um_cuda_blas_multiply(const um_context *context, const um_product *product, void *stream);

#endif
