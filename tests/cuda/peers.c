/* device/peers.h on a stand-in driver. Usage: PROGRAM STAND_IN */
#include <dlfcn.h>

#include "../peer_cases.h"
#include "device/images.h"
#include "stand_in_driver.h"

const um_image um_images[] = {{"ptx70", "memory", "ptx70"}, {0}};

static stand_in_state *driver;

static void makes_no_context_on_another_processs_gpu(void) {
    um_device_identity other = {0};
    memset(other.bytes, 'b', 16);
    REQUIRE(um_context_get((um_device){UM_CUDA, 0}, contexts) == UM_OK);
    REQUIRE(contexts[0]->ops->peers->reach(contexts[0], &other) == UM_OK);
    REQUIRE(!pretended->reaches[0][1] && !driver->depth);
    open_devices();
    REQUIRE(peers->reach(contexts[0], &other) == UM_OK);
    REQUIRE(pretended->reaches[0][1] && driver->retains[1] == 1);
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    REQUIRE(library);
    driver = dlsym(library, "stand_in");
    return run_peer_cases(UM_CUDA, dlsym(library, "stand_in_peers")) ||
           (pretended && !passes_in_child(makes_no_context_on_another_processs_gpu));
}
