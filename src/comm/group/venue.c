/* Where rank 0 listens: at the caller's address, or at one that it announces by the callback. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "comm/group/state.h"

static const char loopback[] = "127.0.0.1";

/* A rank 0 in another process may be lingering on the port. */
static um_status open_door(um_venue *venue, double deadline) {
    deadline = fmin(deadline, um_seconds() + UM_LINGER_SECONDS + 1);
    while ((venue->listener = um_socket_listen(venue->addresses.each)) < 0) {
        const int error = errno;
        if (error != EADDRINUSE || um_seconds() >= deadline)
            return um_fail(
                UM_UNAVAILABLE, "rank 0 cannot listen at %s: %s%s",
                um_address_describe(venue->addresses.each).text, strerror(error),
                error == EADDRINUSE ? "; choose another port, unless rank 0 is claimed twice" : "");
        poll(NULL, 0, 10);
    }
    return UM_OK;
}

static um_status find_by_address(const um_comm_options *options, double deadline, um_venue *venue) {
    const char *host = options->host ? options->host : loopback;
    UM_TRY(um_addresses_resolve(host, options->port, &venue->addresses));
    venue->has_token = options->token;
    venue->key = um_key_of(options->token ? options->token : "");
    for (int32_t i = 0; i < venue->addresses.count; i++)
        if (!venue->has_token && !um_address_is_loopback(&venue->addresses.each[i]))
            return um_fail(UM_INVALID,
                           "host \"%s\" is not loopback, so every rank needs the same secret in "
                           "token or UNMOAT_TOKEN",
                           host);
    return options->rank ? UM_OK : open_door(venue, deadline);
}

/* The first time round every rank says where it is, and the second rank 0 says where to go. */
typedef struct {
    int32_t version, ranks, rank, status;
    uint64_t machine;
    um_addresses addresses;
    um_key key;
    char message[UM_MESSAGE_BYTES / 2];
} notice;

static um_status exchange(const um_comm_options *options, const notice *own, notice *all) {
    const int32_t error = options->all_gather(options->all_gather_context, own, all, sizeof *own);
    if (error && options->flags & UM_COMM_START_BY_MPI)
        return UM_COMM_FAULT; /* the callback is ours, and has named the cause */
    if (error)
        return um_fail(UM_COMM_FAULT, "the all_gather that starts the communicator failed with %d",
                       error);
    for (int32_t rank = 0; rank < options->ranks; rank++)
        if (all[rank].version != own->version || all[rank].rank != rank ||
            all[rank].ranks != options->ranks)
            return um_fail(UM_COMM_FAULT,
                           "the ranks disagree: place %d of %d in all_gather holds rank %d of %d, "
                           "or another version of Unmoat",
                           rank, options->ranks, all[rank].rank, all[rank].ranks);
    return UM_OK;
}

static um_status announce(const um_comm_options *options, const notice *all, um_venue *venue,
                          notice *own) {
    bool is_spread = false;
    for (int32_t rank = 0; rank < options->ranks; rank++)
        is_spread |= all[rank].machine != own->machine;
    const char *host = !is_spread ? loopback : options->host ? options->host : "0.0.0.0";
    UM_TRY(um_random_fill(&own->key, sizeof own->key));
    UM_TRY(um_addresses_resolve(host, 0, &venue->addresses));
    UM_TRY(open_door(venue, 0));
    um_address *address = venue->addresses.each;
    own->addresses = (um_addresses){1, {*address}};
    if (address->any.sa_family == AF_INET && address->v4.sin_addr.s_addr == INADDR_ANY)
        return um_addresses_of_machine(*um_address_port(address), &own->addresses);
    return UM_OK;
}

static um_status find_by_callback(const um_comm_options *options, notice *all, um_venue *venue) {
    notice own = {.version = UM_FRAME_VERSION,
                  .ranks = options->ranks,
                  .rank = options->rank,
                  .machine = um_machine_identity()};
    UM_TRY(exchange(options, &own, all));
    own.status = options->rank ? UM_OK : announce(options, all, venue, &own);
    if (own.status != UM_OK)
        strncpy(own.message, um_last_error(), sizeof own.message - 1);
    UM_TRY(exchange(options, &own, all));
    if (all->status != UM_OK)
        return um_fail((um_status)all->status, "%.*s", (int)sizeof all->message, all->message);
    if (all->addresses.count < 1 || all->addresses.count > UM_MOST_ADDRESSES)
        return um_fail(UM_COMM_FAULT, "all_gather did not give what rank 0 sent");
    venue->addresses = all->addresses;
    venue->key = all->key;
    venue->has_token = true;
    return UM_OK;
}

um_status um_venue_find(const um_comm_options *options, double deadline, um_venue *venue) {
    if (!options->all_gather)
        return find_by_address(options, deadline, venue);
    notice *all = calloc((size_t)options->ranks, sizeof *all);
    if (!all)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory on the host while making a communicator");
    const um_status status = find_by_callback(options, all, venue);
    free(all);
    return status;
}
