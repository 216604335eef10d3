/* libFuzzer's target for the rendezvous protocol: any bytes, arriving in any pieces. */
#include "comm/group/frames.h"

#include <stdlib.h>
#include <string.h>

static void check_frame(const um_frame *frame) {
    const um_frame_header *header = &frame->header;
    if (header->type < 1 || header->type >= UM_FRAME_TYPES || header->rank < 0 ||
        header->rank >= UM_GROUP_MOST_RANKS || header->bytes > sizeof frame->data)
        abort();
    if (header->type != UM_FRAME_FAULT)
        return;
    if (!memchr(frame->text, 0, sizeof frame->text))
        abort();
    for (const char *letter = frame->text; *letter; letter++)
        if ((unsigned char)*letter < ' ')
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static um_frame frame;
    size_t given = 0, wanted = 0;
    while (given <= size) {
        const um_frame_state state = um_frame_parse(bytes, given, &frame, &wanted);
        if (state == UM_FRAME_IS_WHOLE) {
            check_frame(&frame);
            bytes += given;
            size -= given;
            given = 0;
        } else if (state != UM_FRAME_IS_SHORT) {
            break;
        } else if (wanted <= given || wanted > sizeof frame) {
            abort();
        } else {
            given = wanted;
        }
    }
    return 0;
}
