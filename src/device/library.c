#include "device/library.h"

#include <dlfcn.h>
#include <string.h>

void *um_library_open(const char *const *names) {
    void *library = NULL;
    for (int i = 0; names[i] && !library; i++)
        library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
    for (int i = 0; names[i] && !library; i++)
        library = dlopen(names[i], RTLD_LAZY);
    return library;
}

const char *um_library_bind(void *library, const um_symbol *symbols, int count, void *functions) {
    const char *missing = NULL;
    for (int i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        memcpy((char *)functions + symbols[i].offset, (const void *)&address, sizeof address);
        if (!address && !missing)
            missing = symbols[i].name;
    }
    return missing;
}
