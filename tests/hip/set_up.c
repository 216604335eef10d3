/* Where the HIP runtime is looked for, and each reason for having no device. The stand-in goes by
 * another name here, so that a real ROCm on the machine is never found.
 * Usage: PROGRAM STAND_IN */
#include <fcntl.h>
#include <ftw.h>
#include <gnu/libc-version.h>
#include <sys/stat.h>

#include "../in_child.h"
#include "device/hip/runtime.h"
#include "stand_in_runtime.h"

enum { NOBODY = 65534 };

static const char *stand_in_path;

static void create(const char *path, mode_t mode) {
    int file = open(path, O_CREAT | O_WRONLY, mode);
    REQUIRE(file >= 0 && close(file) == 0);
}

static void install(const char *path) { REQUIRE(symlink(stand_in_path, path) == 0); }
static um_status open_runtime(void) { return um_hip_open("libstandin", "usual", "kfd"); }
static bool is_unavailable(const char *cause) {
    return refused(open_runtime(), UM_UNAVAILABLE, cause);
}

static stand_in_state *load_as_a_framework(void) {
    install("libstandin.so");
    return stand_in_load("./libstandin.so");
}

static void load_without_devices(void) { load_as_a_framework()->count_result = UM_HIP_NO_DEVICE; }

static void finds_a_later_version_in_the_usual_place(void) {
    install("usual/lib/libstandin.so.9");
    REQUIRE(open_runtime() == UM_OK && um_hip.device_count == 2);
}

static void finds_an_unversioned_name_under_rocm_path(void) {
    install("chosen/lib/libstandin.so");
    REQUIRE(is_unavailable("no HIP runtime"));
    setenv("ROCM_PATH", "chosen", 1);
    REQUIRE(open_runtime() == UM_OK);
}

/* The C library stands for an installed runtime that would be refused if it were chosen. */
static void prefers_a_loaded_copy_that_a_wheel_renamed(void) {
    Dl_info libc;
    REQUIRE(dladdr((void *)gnu_get_libc_version, &libc));
    REQUIRE(symlink(libc.dli_fname, "chosen/lib/libstandin.so.7") == 0);
    setenv("ROCM_PATH", "chosen", 1);
    REQUIRE(is_unavailable("too old: it lacks hipRuntimeGetVersion; update ROCm"));
    install("libstandin-1a2b3c.so");
    stand_in_load("./libstandin-1a2b3c.so");
    REQUIRE(open_runtime() == UM_OK);
}

static void names_a_missing_runtime(void) {
    REQUIRE(is_unavailable("no HIP runtime (libstandin.so); to use an AMD GPU, install ROCm"));
}

static void names_a_damaged_runtime(void) {
    create("usual/lib/libstandin.so.6", 0644);
    REQUIRE(is_unavailable("does not load (usual/lib/libstandin.so.6"));
}

static void names_an_old_runtime(void) {
    load_as_a_framework()->version = 40421432;
    REQUIRE(is_unavailable("too old: it is 4.4, and 5 or later is needed; update ROCm"));
}

static void names_a_missing_node(void) {
    load_without_devices();
    REQUIRE(unlink("kfd") == 0);
    REQUIRE(is_unavailable("there is no kfd; to use an AMD GPU, load the amdgpu kernel driver"));
}

static void names_a_forbidden_node(void) {
    load_without_devices();
    REQUIRE(chmod("kfd", 0444) == 0 && chmod(".", 0755) == 0);
    REQUIRE(getuid() != 0 || setuid(NOBODY) == 0); /* root may write anything */
    REQUIRE(is_unavailable("no permission to use kfd; join its group"));
}

static void names_hidden_devices(void) {
    load_without_devices();
    REQUIRE(is_unavailable("rocminfo"));
    setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
    REQUIRE(is_unavailable("no device; CUDA_VISIBLE_DEVICES is \"-1\": unset it"));
    setenv("HIP_VISIBLE_DEVICES", "7", 1);
    REQUIRE(is_unavailable("no device; HIP_VISIBLE_DEVICES is \"7\": unset it"));
    setenv("ROCR_VISIBLE_DEVICES", "", 1);
    REQUIRE(is_unavailable("ROCR_VISIBLE_DEVICES is \"\" and HIP_VISIBLE_DEVICES is \"7\":"));
}

static void names_an_override_that_leaves_no_device(void) {
    load_without_devices();
    setenv("HSA_OVERRIDE_GFX_VERSION", "1.2.3", 1);
    REQUIRE(is_unavailable("HSA_OVERRIDE_GFX_VERSION is \"1.2.3\": unset it"));
}

static void (*const tests[])(void) = {
    finds_a_later_version_in_the_usual_place,
    finds_an_unversioned_name_under_rocm_path,
    prefers_a_loaded_copy_that_a_wheel_renamed,
    names_a_missing_runtime,
    names_a_damaged_runtime,
    names_an_old_runtime,
    names_a_missing_node,
    names_a_forbidden_node,
    names_hidden_devices,
    names_an_override_that_leaves_no_device,
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

static bool passes_in_new_folder(void (*test)(void)) {
    char folder[] = "hip_set_up_XXXXXX";
    const char *const inside[] = {"usual", "usual/lib", "chosen", "chosen/lib"};
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0);
    for (int i = 0; i < UM_COUNT(inside); i++)
        REQUIRE(mkdir(inside[i], 0755) == 0);
    create("kfd", 0644);
    bool passed = passes_in_child(test);
    REQUIRE(chdir("..") == 0 && nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
    return passed;
}

int main(int argc, char **argv) {
    const char *const variables[] = {"ROCM_PATH", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                     "CUDA_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"};
    int failed = 0;
    REQUIRE(argc == 2);
    stand_in_path = argv[1];
    for (int i = 0; i < UM_COUNT(variables); i++)
        unsetenv(variables[i]);
    for (int i = 0; i < UM_COUNT(tests); i++)
        failed += !passes_in_new_folder(tests[i]);
    printf("%d passed, %d failed\n", UM_COUNT(tests) - failed, failed);
    return failed != 0;
}
