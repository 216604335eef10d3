/* Huge arrays in little memory. */
#ifndef UM_TESTS_FOLDED_H
#define UM_TESTS_FOLDED_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FOLD_BYTES = 16 << 20 };

/* Zeroed addresses that all share one fold of memory, but for those past a whole number of
 * folds. */
static inline void *map_folded(int64_t bytes) {
    int fold = memfd_create("fold", 0), access = PROT_READ | PROT_WRITE;
    char *base =
        mmap(NULL, (size_t)bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    bool mapped = fold >= 0 && base != MAP_FAILED && ftruncate(fold, FOLD_BYTES) == 0;
    for (int64_t at = 0; mapped && at + FOLD_BYTES <= bytes; at += FOLD_BYTES)
        mapped = mmap(base + at, FOLD_BYTES, access, MAP_SHARED | MAP_FIXED, fold, 0) != MAP_FAILED;
    if (!mapped) {
        perror("cannot map memory");
        exit(EXIT_FAILURE);
    }
    close(fold);
    return base;
}

#endif
