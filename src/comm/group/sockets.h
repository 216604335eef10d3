/* TCP addresses and connections. Deadlines are times of um_seconds. */
#ifndef UM_COMM_GROUP_SOCKETS_H
#define UM_COMM_GROUP_SOCKETS_H

#include <netinet/in.h>

#include "core/status.h"
#include "core/waiting.h"

/* For poll: at most a minute. */
int um_milliseconds_until(double deadline);
/* Whether one of poll's `events` came in time. */
bool um_socket_await(int socket, short events, double deadline);

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} um_address;

enum { UM_MOST_ADDRESSES = 16 };

typedef struct {
    int32_t count;
    um_address each[UM_MOST_ADDRESSES];
} um_addresses;

typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
} um_address_text;

um_address_text um_address_describe(const um_address *address);
bool um_address_is_loopback(const um_address *address);
/* Where the port is, in the network's byte order. */
in_port_t *um_address_port(um_address *address);
/* Those of IPv4 come first. */
um_status um_addresses_resolve(const char *host, int64_t port, um_addresses *addresses);
/* This machine's IPv4 addresses, without loopback. */
um_status um_addresses_of_machine(in_port_t port, um_addresses *addresses);

/* Each gives a socket of descriptors.h, or -1 and errno. A port of 0 is replaced by a free one. */
int um_socket_listen(um_address *address);
int um_socket_accept(int listener);
int um_socket_connect(const um_address *address, double deadline);

typedef enum { UM_PEER_IS_OURS, UM_PEER_IS_OTHER_USERS, UM_PEER_HAS_CLOSED } um_peer_owner;

/* Whose the other end of a loopback connection is. Ours, where the kernel does not say. */
um_peer_owner um_socket_peer_owner(int connection);

#endif
