/* Vendors' libraries, opened at run time. */
#ifndef UM_DEVICE_LIBRARY_H
#define UM_DEVICE_LIBRARY_H

#include "core/base.h"

/* A copy that the process has already loaded, else the first that loads, else NULL with the
 * loader's reason in dlerror(). `names` ends with NULL. */
void *um_library_open(const char *const *names);

/* A library that the process has loaded, from any folder, whose file name starts with `stem` and
 * then "." or "-", as wheels rename theirs; or NULL. */
void *um_library_loaded(const char *stem);

/* Where a symbol's address goes in a struct of functions. */
typedef struct {
    const char *name;
    size_t offset;
} um_symbol;

/* Fills in the struct, and returns the name of the first symbol that is missing, or NULL. */
const char *um_library_bind(void *library, const um_symbol *symbols, int count, void *functions);

/* For lists of X(result, name, parameters). */
// NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declaration
#define UM_SYMBOL_MEMBER(result, name, parameters) result(*name) parameters;

#endif
