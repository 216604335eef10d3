/* What device/peers.h must do on each back end, whose stand-in has two devices and one process. */
#ifndef UM_TESTS_PEER_CASES_H
#define UM_TESTS_PEER_CASES_H

#include "device/peers.h"
#include "in_child.h"
#include "stand_in_peers.h"

static const um_context *contexts[2];
static const um_peer_ops *peers;
static stand_in_peer_state *pretended;
static int32_t tested_backend;

static void open_devices(void) {
    for (int32_t index = 0; index < 2; index++)
        REQUIRE(um_context_get((um_device){tested_backend, index}, &contexts[index]) == UM_OK);
    peers = contexts[0]->ops->peers;
}

static um_device_identity identity_of(int index) {
    um_device_identity identity;
    memset(&identity, index + 1, sizeof identity);
    REQUIRE(peers->identify(contexts[index], &identity) == UM_OK);
    REQUIRE(!identity.bytes[sizeof identity.bytes - 1]);
    return identity;
}

static void reaches_other_devices(void) {
    open_devices();
    const um_device_identity own = identity_of(1), other = identity_of(0), unseen = {"elsewhere"};
    REQUIRE(memcmp(&own, &other, sizeof own) != 0);
    REQUIRE(peers->reach(contexts[1], &own) == UM_OK);
    REQUIRE(peers->reach(contexts[1], &unseen) == UM_OK && !pretended->reaches[1][0]);
    for (int turn = 0; turn < 2; turn++)
        REQUIRE(peers->reach(contexts[1], &other) == UM_OK);
    REQUIRE(pretended->reaches[1][0] && !pretended->reaches[0][1]);
    pretended->denies_access = true;
    REQUIRE(refused(peers->reach(contexts[0], &own), UM_UNSUPPORTED, ":0 has no peer access to"));
}

static void allocates_zeros(void) {
    static const char zeros[300];
    void *flags, *host;
    open_devices();
    REQUIRE(peers->allocate_flags(contexts[1], sizeof zeros, &flags) == UM_OK);
    REQUIRE(peers->allocate_host(contexts[1], sizeof zeros, &host) == UM_OK);
    REQUIRE(!memcmp(flags, zeros, sizeof zeros) && !memcmp(host, zeros, sizeof zeros));
    REQUIRE(contexts[1]->ops->release(contexts[1], flags) == UM_OK);
    REQUIRE(peers->release_host(contexts[1], host) == UM_OK);
    REQUIRE(peers->wait_for_device(contexts[1]) == UM_OK && pretended->waits[1] == 1);
}

static void opens_an_allocation_twice(void) {
    char *base;
    void *opened[2];
    um_memory_handle handles[2];
    open_devices();
    REQUIRE(peers->allocate_flags(contexts[0], 1000, (void **)&base) == UM_OK);
    for (ptrdiff_t i = 0; i < 2; i++) {
        REQUIRE(peers->export_memory(contexts[0], base + 1 + 900 * i, &handles[i]) == UM_OK);
        REQUIRE(peers->open_memory(contexts[1], &handles[i], &opened[i]) == UM_OK);
        REQUIRE(opened[i] == base + 1 + 900 * i);
    }
    REQUIRE(peers->close_memory(contexts[1], &handles[0]) == UM_OK);
    REQUIRE(pretended->opened == base);
    REQUIRE(peers->close_memory(contexts[1], &handles[1]) == UM_OK);
    REQUIRE(!pretended->opened);

    pretended->denies_access = true;
    REQUIRE(refused(peers->open_memory(contexts[1], handles, opened), UM_UNSUPPORTED,
                    "cannot open another rank's GPU memory"));
    pretended->denies_access = false;
    REQUIRE(peers->open_memory(contexts[1], handles, opened) == UM_OK && opened[0] == base + 1);
    REQUIRE(refused(peers->export_memory(contexts[0], handles, handles), UM_UNSUPPORTED,
                    "must come from a plain"));
}

/* For a stand-in that has no stand_in_peers.c. */
static inline void names_what_peer_access_lacks(void) {
    um_device_identity identity;
    open_devices();
    REQUIRE(refused(peers->identify(contexts[0], &identity), UM_UNAVAILABLE,
                    "too old for peer access: it lacks"));
}

static inline int run_peer_cases(int32_t backend, stand_in_peer_state *state) {
    tested_backend = backend;
    pretended = state;
    const bool passed = state ? passes_in_child(reaches_other_devices) &&
                                    passes_in_child(allocates_zeros) &&
                                    passes_in_child(opens_an_allocation_twice)
                              : passes_in_child(names_what_peer_access_lacks);
    puts(passed ? "passed" : "failed");
    return !passed;
}

#endif
