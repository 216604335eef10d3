/* A device's embedded modules and their functions, each loaded when it is first used. For the back
 * ends whose code is embedded; all calls need the device to be the thread's current one. */
#ifndef UM_DEVICE_MODULES_H
#define UM_DEVICE_MODULES_H

#include <pthread.h>
#include <stdatomic.h>

#include "device/device.h"

enum { UM_MAX_MODULES = 128, UM_FUNCTION_SLOTS = 2048 };

typedef struct {
    um_status (*load)(const um_context *context, const void *image, void **module);
    um_status (*find)(const um_context *context, void *module, const char *name, void **function);
    /* Does now what the driver would put off until a launch. May be NULL. */
    um_status (*finish)(void *module);
    /* Sets the thread's mode of graph capture, and returns the one that it had. */
    unsigned (*exchange_capture_mode)(unsigned mode);
    unsigned relaxed_capture_mode;
} um_loader;

typedef struct {
    const um_context *context; /* its info.code chooses the images */
    const um_loader *loader;
    pthread_mutex_t loading;
    void *loaded[UM_MAX_MODULES]; /* in the order of the device's images */
    /* A hash table on the address of the name. Readers take no lock. */
    struct {
        _Atomic(const char *) name;
        void *function;
    } functions[UM_FUNCTION_SLOTS];
} um_modules;

bool um_code_is_embedded(const char *code);

/* `modules` starts zeroed. */
void um_modules_init(um_modules *modules, const um_context *context, const um_loader *loader);
um_status um_modules_function(um_modules *modules, const char *module, const char *name,
                              void **function);
um_status um_modules_load_all(um_modules *modules);

/* Loading is allowed while a graph is captured, but only if the thread says that it means it. */
unsigned um_modules_begin_loading(um_modules *modules);
void um_modules_end_loading(um_modules *modules, unsigned capture_mode);

#endif
