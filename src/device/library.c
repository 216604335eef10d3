#include "device/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

void *um_library_open(const char *const *names) {
    void *library = NULL;
    for (int i = 0; names[i] && !library; i++)
        library = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
    for (int i = 0; names[i] && !library; i++)
        library = dlopen(names[i], RTLD_LAZY);
    return library;
}

typedef struct {
    const char *stem;
    char path[PATH_MAX];
} search;

static int match_object(struct dl_phdr_info *object, size_t size, void *argument) {
    search *wanted = argument;
    const char *slash = strrchr(object->dlpi_name, '/');
    const char *file = slash ? slash + 1 : object->dlpi_name;
    size_t length = strlen(wanted->stem);
    if (strncmp(file, wanted->stem, length) != 0 || (file[length] != '.' && file[length] != '-'))
        return 0;
    snprintf(wanted->path, sizeof wanted->path, "%s", object->dlpi_name);
    return 1;
}

void *um_library_loaded(const char *stem) {
    search wanted = {.stem = stem};
    return dl_iterate_phdr(match_object, &wanted) ? dlopen(wanted.path, RTLD_LAZY | RTLD_NOLOAD)
                                                  : NULL;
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
