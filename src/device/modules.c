#include "device/modules.h"

#include <string.h>

#include "device/images.h"

/* The code's image after `image`, or its first after NULL. */
static const um_image *next_image(const char *code, const um_image *image) {
    for (image = image ? image + 1 : um_images; image->code; image++)
        if (strcmp(image->code, code) == 0)
            return image;
    return NULL;
}

bool um_code_is_embedded(const char *code) { return next_image(code, NULL); }

void um_modules_init(um_modules *modules, const um_context *context, const um_loader *loader) {
    modules->context = context;
    modules->loader = loader;
    pthread_mutex_init(&modules->loading, NULL);
}

unsigned um_modules_begin_loading(um_modules *modules) {
    pthread_mutex_lock(&modules->loading);
    return modules->loader->exchange_capture_mode(modules->loader->relaxed_capture_mode);
}

void um_modules_end_loading(um_modules *modules, unsigned capture_mode) {
    modules->loader->exchange_capture_mode(capture_mode);
    pthread_mutex_unlock(&modules->loading);
}

static um_status load_module(um_modules *modules, const char *name, void **module) {
    const char *code = modules->context->info.code;
    const um_image *image = next_image(code, NULL);
    int index = 0;
    for (; image && strcmp(image->module, name) != 0; index++)
        image = next_image(code, image);
    if (!image || index >= UM_MAX_MODULES)
        return um_fail(UM_UNSUPPORTED, "this build has no module %s for %s", name, code);
    if (!modules->loaded[index]) {
        UM_TRY(modules->loader->load(modules->context, image->bytes, module));
        modules->loaded[index] = *module;
    }
    *module = modules->loaded[index];
    return UM_OK;
}

static um_status load_function(um_modules *modules, const char *module_name, const char *name,
                               void **function) {
    void *module;
    UM_TRY(load_module(modules, module_name, &module));
    return modules->loader->find(modules->context, module, name, function);
}

/* The slot that holds the name, or else the empty one where it belongs. */
static size_t find_slot(um_modules *modules, const char *name) {
    size_t slot = (uintptr_t)name % UM_FUNCTION_SLOTS;
    for (const char *held; (held = modules->functions[slot].name) && held != name;)
        slot = (slot + 1) % UM_FUNCTION_SLOTS;
    return slot;
}

um_status um_modules_function(um_modules *modules, const char *module, const char *name,
                              void **function) {
    um_status status = UM_OK;
    size_t slot = find_slot(modules, name);
    if (modules->functions[slot].name != name) {
        unsigned mode = um_modules_begin_loading(modules);
        slot = find_slot(modules, name);
        if (!modules->functions[slot].name)
            status = load_function(modules, module, name, &modules->functions[slot].function);
        if (status == UM_OK)
            modules->functions[slot].name = name;
        um_modules_end_loading(modules, mode);
    }
    if (status == UM_OK)
        *function = modules->functions[slot].function;
    return status;
}

static um_status load_whole_module(um_modules *modules, const char *name) {
    void *module;
    UM_TRY(load_module(modules, name, &module));
    return modules->loader->finish ? modules->loader->finish(module) : UM_OK;
}

um_status um_modules_load_all(um_modules *modules) {
    const char *code = modules->context->info.code;
    um_status status = UM_OK;
    unsigned mode = um_modules_begin_loading(modules);
    for (const um_image *image = NULL; status == UM_OK && (image = next_image(code, image));)
        status = load_whole_module(modules, image->module);
    um_modules_end_loading(modules, mode);
    return status;
}
