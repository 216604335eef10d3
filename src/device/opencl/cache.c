/* An entry is a checksum, the whole key with its terminator, and the binary. It is written under
 * another name and then renamed, so processes need no lock. */
#include "device/opencl/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ENTRY_BYTES = 1 << 30 };

/* FNV-1a. */
static uint64_t hash(const void *data, size_t bytes) {
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes; i++)
        sum = (sum ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    return sum;
}

static bool find_entry(const char *key, char path[PATH_MAX]) {
    static const char *const roots[][2] = {
        {"UNMOAT_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/unmoat"}, {"HOME", "/.cache/unmoat"}};
    for (int i = 0; i < UM_COUNT(roots); i++) {
        const char *root = secure_getenv(roots[i][0]);
        if (root && *root)
            return snprintf(path, PATH_MAX, "%s%s/opencl/%016" PRIx64, root, roots[i][1],
                            hash(key, strlen(key))) < PATH_MAX;
    }
    return false;
}

/* An entry is code that we will run, so nobody else may have been able to write it. */
static bool is_private(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static unsigned char *read_entry(const char *path, size_t *bytes) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return NULL;
    struct stat status;
    unsigned char *entry = NULL;
    if (fstat(file, &status) == 0 && is_private(&status) && status.st_size < MOST_ENTRY_BYTES) {
        *bytes = (size_t)status.st_size;
        entry = malloc(*bytes + 1);
    }
    if (entry && read(file, entry, *bytes) != (ssize_t)*bytes) {
        free(entry);
        entry = NULL;
    }
    close(file);
    return entry;
}

unsigned char *um_opencl_cache_load(const char *key, size_t *bytes) {
    char path[PATH_MAX];
    uint64_t checksum;
    size_t entry_bytes = 0, key_bytes = strlen(key) + 1, binary_at = sizeof checksum + key_bytes;
    unsigned char *entry = find_entry(key, path) ? read_entry(path, &entry_bytes) : NULL;
    if (entry && entry_bytes > binary_at && memcmp(entry + sizeof checksum, key, key_bytes) == 0) {
        memcpy(&checksum, entry, sizeof checksum);
        *bytes = entry_bytes - binary_at;
        if (checksum == hash(entry + binary_at, *bytes))
            return memmove(entry, entry + binary_at, *bytes);
    }
    free(entry);
    return NULL;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_whole(int file, const void *data, size_t bytes) {
    return write(file, data, bytes) == (ssize_t)bytes;
}

void um_opencl_cache_store(const char *key, const unsigned char *binary, size_t bytes) {
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!find_entry(key, path))
        return;
    make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    uint64_t checksum = hash(binary, bytes);
    bool written = write_whole(file, &checksum, sizeof checksum) &&
                   write_whole(file, key, strlen(key) + 1) && write_whole(file, binary, bytes);
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}
