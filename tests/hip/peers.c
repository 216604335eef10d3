/* device/peers.h on a stand-in runtime. Usage: PROGRAM STAND_IN */
#include "../peer_cases.h"
#include "device/images.h"
#include "stand_in_runtime.h"

const um_image um_images[] = {{"gfx1030", "memory", "gfx1030"}, {0}};

static stand_in_state *runtime;

/* Each of these tolerates an error on some version. */
static void leaves_no_error_and_the_same_device(void) {
    void *flags;
    open_devices();
    const um_device_identity other = identity_of(0);
    for (int turn = 0; turn < 2; turn++)
        REQUIRE(peers->reach(contexts[1], &other) == UM_OK);
    REQUIRE(peers->allocate_flags(contexts[1], 8, &flags) == UM_OK);
    REQUIRE(!runtime->last_error && runtime->current == 0);
}

int main(int argc, char **argv) {
    runtime = stand_in_load(argv[argc - 1]);
    return run_peer_cases(UM_HIP, dlsym(dlopen(argv[argc - 1], RTLD_NOW), "stand_in_peers")) ||
           (pretended && !passes_in_child(leaves_no_error_and_the_same_device));
}
