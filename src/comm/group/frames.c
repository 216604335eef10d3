#include "comm/group/frames.h"

#include <string.h>

static const struct {
    uint32_t least, most;
} body_bytes[UM_FRAME_TYPES] = {
    [UM_FRAME_CHALLENGE] = {sizeof(uint64_t), sizeof(uint64_t)},
    [UM_FRAME_HELLO] = {sizeof(um_hello), sizeof(um_hello)},
    [UM_FRAME_ADMITTED] = {sizeof(uint64_t), sizeof(uint64_t)},
    [UM_FRAME_NEIGHBOUR] = {sizeof(uint64_t), sizeof(uint64_t)},
    [UM_FRAME_PART] = {0, UM_GROUP_MOST_BYTES},
    [UM_FRAME_VOTE] = {0, UM_GROUP_MOST_BYTES},
    [UM_FRAME_RESULT] = {0, UM_GROUP_MOST_BYTES},
    [UM_FRAME_FAULT] = {1, UM_MESSAGE_BYTES - 1},
    [UM_FRAME_GONE] = {sizeof(uint64_t), sizeof(uint64_t)},
    [UM_FRAME_ANSWER] = {sizeof(um_answer), sizeof(um_answer)},
};

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

static bool is_sound_header(const um_frame_header *header) {
    return is_within(header->type, 1, UM_FRAME_TYPES - 1) &&
           is_within(header->rank, 0, UM_GROUP_MOST_RANKS - 1) &&
           is_within(header->bytes, body_bytes[header->type].least, body_bytes[header->type].most);
}

static bool is_sound_body(const um_frame *frame) {
    if (frame->header.type == UM_FRAME_HELLO)
        return is_within(frame->hello.ranks, frame->header.rank + 1, UM_GROUP_MOST_RANKS);
    if (frame->header.type == UM_FRAME_ANSWER)
        return is_within(frame->answer.activity, UM_IDLE, UM_IN_CALL) &&
               is_within(frame->answer.awaited, -1, UM_GROUP_MOST_RANKS - 1);
    return true;
}

static void make_printable(um_frame *frame) {
    for (uint32_t i = 0; i < frame->header.bytes; i++)
        if (!is_within(frame->data[i], ' ', '~'))
            frame->text[i] = '?';
    frame->text[frame->header.bytes] = '\0';
}

um_frame_state um_frame_parse(const void *bytes, size_t size, um_frame *frame, size_t *wanted) {
    um_frame_header *header = &frame->header;
    *wanted = sizeof *header;
    if (size < *wanted)
        return UM_FRAME_IS_SHORT;
    memcpy(header, bytes, sizeof *header);
    if (header->magic == UM_FRAME_MAGIC && header->version != UM_FRAME_VERSION)
        return UM_FRAME_IS_OF_OTHER_VERSION;
    if (header->magic != UM_FRAME_MAGIC || !is_sound_header(header))
        return UM_FRAME_IS_MALFORMED;
    *wanted += header->bytes;
    if (size < *wanted)
        return UM_FRAME_IS_SHORT;
    memcpy(frame->data, (const char *)bytes + sizeof *header, header->bytes);
    if (header->type == UM_FRAME_FAULT)
        make_printable(frame);
    return is_sound_body(frame) ? UM_FRAME_IS_WHOLE : UM_FRAME_IS_MALFORMED;
}
