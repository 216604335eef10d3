/* What ranks say to each other: a header of 16 bytes, then a body of bounded size. Numbers are
 * little-endian, as is every machine that we support. */
#ifndef UM_COMM_GROUP_FRAMES_H
#define UM_COMM_GROUP_FRAMES_H

#include "comm/group.h"

enum { UM_FRAME_MAGIC = 0x74616f6d, UM_FRAME_VERSION = 1 };

typedef enum {
    UM_FRAME_CHALLENGE = 1, /* rank 0 to a stranger: a random number */
    UM_FRAME_HELLO,         /* the reply */
    UM_FRAME_ADMITTED,      /* rank 0's own proof */
    UM_FRAME_REFUSED,
    UM_FRAME_NEIGHBOUR, /* the password of the rank that it is sent to */
    UM_FRAME_PART,      /* to rank 0, of an all-gather */
    UM_FRAME_VOTE,      /* likewise, of um_group_agree */
    UM_FRAME_RESULT,    /* from rank 0: the next piece of either */
    /* News, which each rank passes on when it first hears it. */
    UM_FRAME_FAULT,
    UM_FRAME_GONE, /* how many collectives that rank had begun */
    UM_FRAME_ROLL_CALL,
    UM_FRAME_ANSWER,
    UM_FRAME_TYPES
} um_frame_type;

typedef struct {
    uint32_t magic;
    uint16_t version, type;
    int32_t rank;   /* whom it is from, or about */
    uint32_t bytes; /* of the body */
} um_frame_header;

typedef struct {
    uint64_t challenge, proof;
    int32_t ranks, unused;
} um_hello;

typedef struct {
    int64_t collectives;
    int32_t activity; /* um_activity */
    int32_t awaited;  /* a rank, or -1 */
} um_answer;

typedef struct {
    um_frame_header header;
    union {
        uint64_t number;
        um_hello hello;
        um_answer answer;
        char text[UM_MESSAGE_BYTES];
        uint8_t data[UM_GROUP_MOST_BYTES];
    };
} um_frame;

typedef enum {
    UM_FRAME_IS_WHOLE,
    UM_FRAME_IS_SHORT,
    UM_FRAME_IS_MALFORMED,
    UM_FRAME_IS_OF_OTHER_VERSION,
    UM_FRAME_NEVER_CAME /* only from a link, which has closed */
} um_frame_state;

/* The one reader of what comes from a socket; it takes any bytes. If they are short, `wanted` is
 * how many to come back with, at most sizeof(um_frame). In a whole frame, ranks are within
 * UM_GROUP_MOST_RANKS and text is printable and ends in 0. */
um_frame_state um_frame_parse(const void *bytes, size_t size, um_frame *frame, size_t *wanted);

#endif
