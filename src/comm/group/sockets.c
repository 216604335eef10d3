#include "comm/group/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <math.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "comm/group/descriptors.h"

int um_milliseconds_until(double deadline) {
    return (int)ceil(1e3 * fmin(fmax(deadline - um_seconds(), 0), 60));
}

bool um_socket_await(int socket, short events, double deadline) {
    do {
        if (poll(&(struct pollfd){socket, events, 0}, 1, um_milliseconds_until(deadline)) > 0)
            return true;
    } while (um_seconds() < deadline);
    return false;
}

static bool is_v4(const um_address *address) { return address->any.sa_family == AF_INET; }

static socklen_t size_of(const um_address *address) {
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

in_port_t *um_address_port(um_address *address) {
    return is_v4(address) ? &address->v4.sin_port : &address->v6.sin6_port;
}

um_address_text um_address_describe(const um_address *address) {
    um_address_text out;
    char host[INET6_ADDRSTRLEN] = "", port[sizeof "65535"] = "";
    getnameinfo(&address->any, size_of(address), host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(out.text, sizeof out.text, is_v4(address) ? "%s:%s" : "[%s]:%s", host, port);
    return out;
}

bool um_address_is_loopback(const um_address *address) {
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                          : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static void add(um_addresses *addresses, const struct sockaddr *given, int family, in_port_t port) {
    if (!given || given->sa_family != family || addresses->count == UM_MOST_ADDRESSES)
        return;
    um_address *address = &addresses->each[addresses->count++];
    *address = (um_address){.v6.sin6_family = (sa_family_t)family};
    memcpy(address, given, size_of(address));
    *um_address_port(address) = port;
}

um_status um_addresses_resolve(const char *host, int64_t port, um_addresses *addresses) {
    struct addrinfo *found;
    const int error =
        getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return um_fail(UM_INVALID, "host \"%s\" has no address: %s", host, gai_strerror(error));
    addresses->count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (const struct addrinfo *one = found; one; one = one->ai_next)
            add(addresses, one->ai_addr, pass ? AF_INET6 : AF_INET, htons((uint16_t)port));
    freeaddrinfo(found);
    return addresses->count ? UM_OK : um_fail(UM_INVALID, "host \"%s\" has no IP address", host);
}

um_status um_addresses_of_machine(in_port_t port, um_addresses *addresses) {
    struct ifaddrs *found;
    if (getifaddrs(&found))
        return um_fail(UM_UNAVAILABLE, "cannot list this machine's addresses: %s", strerror(errno));
    addresses->count = 0;
    for (const struct ifaddrs *one = found; one; one = one->ifa_next)
        if ((one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            add(addresses, one->ifa_addr, AF_INET, port);
    freeifaddrs(found);
    if (!addresses->count)
        return um_fail(UM_UNAVAILABLE,
                       "the ranks are on several machines, and this one has no IPv4 "
                       "address but loopback; give host or UNMOAT_HOST");
    return UM_OK;
}

/* Reuse lets rank 0 listen on a port that earlier connections, at either end, still hold. */
static int with_options(int socket) {
    if (socket >= 0) {
        setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    return socket;
}

int um_socket_listen(um_address *address) {
    const int listener = with_options(um_descriptor_socket(address->any.sa_family));
    if (listener >= 0 && !bind(listener, &address->any, size_of(address)) &&
        !listen(listener, SOMAXCONN) &&
        !getsockname(listener, &address->any, &(socklen_t){sizeof *address}))
        return listener;
    um_descriptor_close(listener);
    return -1;
}

int um_socket_accept(int listener) { return with_options(um_descriptor_accept(listener)); }

static bool find_ends(int connection, um_address *near, um_address *far) {
    *near = *far = (um_address){.v6 = {0}};
    return !getsockname(connection, &near->any, &(socklen_t){sizeof *near}) &&
           !getpeername(connection, &far->any, &(socklen_t){sizeof *far});
}

static int connection_error(int connection, const um_address *address, double deadline) {
    if (connect(connection, &address->any, size_of(address)) && errno != EINPROGRESS)
        return errno;
    int error = ETIMEDOUT;
    if (um_socket_await(connection, POLLOUT, deadline))
        getsockopt(connection, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    /* While nothing listens, the kernel may give our end that very port and join it to itself. */
    um_address near, far;
    if (!error && find_ends(connection, &near, &far) && !memcmp(&near.any, &far.any, size_of(&far)))
        return ECONNREFUSED;
    return error;
}

int um_socket_connect(const um_address *address, double deadline) {
    const int connection = with_options(um_descriptor_socket(address->any.sa_family));
    if (connection < 0)
        return -1;
    errno = connection_error(connection, address, deadline);
    if (!errno)
        return connection;
    um_descriptor_close(connection);
    return -1;
}

static void copy_host(uint32_t *to, const um_address *address) {
    if (is_v4(address))
        *to = address->v4.sin_addr.s_addr;
    else
        memcpy(to, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

enum { NOT_FOUND = -1, COULD_NOT_ASK = -2 };

/* The user of the open connection from one address to the other. */
static int64_t user_of(um_address *from, um_address *to) {
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = (uint8_t)from->any.sa_family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .idiag_states = UINT32_MAX,
                  .id = {.idiag_sport = *um_address_port(from),
                         .idiag_dport = *um_address_port(to),
                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    copy_host(request.body.id.idiag_src, from);
    copy_host(request.body.id.idiag_dst, to);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return errno == EMFILE || errno == ENFILE ? COULD_NOT_ASK : NOT_FOUND;
    const bool is_open = send(kernel, &request, sizeof request, 0) == sizeof request &&
                         recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                         reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                         reply.body.idiag_state != TCP_LISTEN && reply.body.idiag_inode;
    close(kernel);
    return is_open ? (int64_t)reply.body.idiag_uid : NOT_FOUND;
}

um_peer_owner um_socket_peer_owner(int connection) {
    um_address near, far;
    if (!find_ends(connection, &near, &far))
        return UM_PEER_HAS_CLOSED;
    const int64_t theirs = user_of(&far, &near);
    if (theirs >= 0)
        return theirs == geteuid() ? UM_PEER_IS_OURS : UM_PEER_IS_OTHER_USERS;
    /* A kernel that does not know even our own end, which is still open, knows of none. */
    return theirs == NOT_FOUND && user_of(&near, &far) == NOT_FOUND &&
                   find_ends(connection, &near, &far)
               ? UM_PEER_IS_OURS
               : UM_PEER_HAS_CLOSED;
}
