/* The cache's files, with no driver. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../check.h"
#include "device/opencl/cache.h"
#include "scratch.h"

enum { BYTES = 100000, PROCESSES = 4, ROUNDS = 50, MISSING = -1, MIXED = -2 };

static void store(const char *key, int fill) {
    static unsigned char binary[BYTES];
    memset(binary, fill, sizeof binary);
    um_opencl_cache_store(key, binary, sizeof binary);
}

/* The byte that fills the entry. */
static int load(const char *key) {
    size_t bytes;
    unsigned char *binary = um_opencl_cache_load(key, &bytes);
    if (!binary)
        return MISSING;
    int fill = bytes == BYTES && memcmp(binary, binary + 1, BYTES - 1) == 0 ? binary[0] : MIXED;
    free(binary);
    return fill;
}

static bool has_mode(const char *path, mode_t mode) {
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & 0777) == mode;
}

static void test_folders(void) {
    unsetenv("UNMOAT_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    store("key", 1);
    CHECK(load("key") == MISSING);
    setenv("HOME", "home", 1);
    store("key", 2);
    CHECK(load("key") == 2 && has_mode(only_match("home/.cache/unmoat/opencl/*"), 0600));
    CHECK(has_mode("home/.cache/unmoat/opencl", 0700));
    setenv("XDG_CACHE_HOME", "xdg", 1);
    store("key", 3);
    CHECK(load("key") == 3 && *only_match("xdg/unmoat/opencl/*"));
    /* Nobody, not even root, can make a folder under a file. */
    setenv("UNMOAT_CACHE_DIR", only_match("xdg/unmoat/opencl/*"), 1);
    store("key", 4);
    CHECK(load("key") == MISSING);
}

static bool overwrite_byte(const char *path, off_t at) {
    int file = open(path, O_WRONLY);
    if (file < 0)
        return false;
    bool written = pwrite(file, "?", 1, at) == 1;
    return close(file) == 0 && written;
}

static void test_damage(void) {
    static const off_t places[] = {0, 7, 8, 11, 12, BYTES / 2, BYTES + 11};
    setenv("UNMOAT_CACHE_DIR", "damage", 1);
    store("key", 5);
    CHECK(load("key") == 5 && load("kez") == MISSING);
    const char *entry = only_match("damage/opencl/*");
    for (int i = 0; i < UM_COUNT(places); i++) {
        CHECK_THAT(truncate(entry, places[i]) == 0 && load("key") == MISSING, "cut %d", i);
        store("key", 5);
        CHECK_THAT(overwrite_byte(entry, places[i]) && load("key") == MISSING, "change %d", i);
        store("key", 5);
        CHECK(load("key") == 5);
    }
    CHECK(chmod(entry, 0666) == 0 && load("key") == MISSING);
    store("key", 6);
    CHECK(load("key") == 6);
}

static bool always_finds_a_whole_entry(int fill) {
    for (int i = 0; i < ROUNDS; i++) {
        store("key", fill);
        if (load("key") < 0)
            return false;
    }
    return true;
}

static void test_processes(void) {
    setenv("UNMOAT_CACHE_DIR", "shared", 1);
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            _exit(!always_finds_a_whole_entry(i));
    for (int i = 0, status; i < PROCESSES; i++)
        CHECK(wait(&status) > 0 && status == 0);
    CHECK(*only_match("shared/opencl/*"));
}

int main(void) {
    scratch_enter();
    test_folders();
    test_damage();
    test_processes();
    scratch_leave();
    return report_checks();
}
