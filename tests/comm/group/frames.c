/* The reader of what comes from a socket, and the keyed hash that proves a token. */
#include "comm/group/frames.h"

#include <stdlib.h>
#include <string.h>

#include "../../check.h"
#include "../conformance/ranks.h"
#include "comm/group/token.h"

/* From the SipHash paper and its reference vectors: key and message count up from 0. */
static void hashes_match_the_published_ones(void) {
    const um_key key = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
    const uint8_t message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    CHECK(um_hash(key, message, 0) == 0x726fdb47dd0e0e31);
    CHECK(um_hash(key, message, 8) == 0x93f5f5799a932462);
    CHECK(um_hash(key, message, 15) == 0xa129ca6149be45e5);
}

static void a_proof_serves_one_end_of_one_connection(void) {
    const um_key key = um_key_of("secret");
    const um_claim claim = {{1, 2}, 4, 3};
    const uint64_t proof = um_proof(key, claim, false);
    CHECK(proof != um_proof(key, claim, true));
    CHECK(proof != um_proof(key, (um_claim){{9, 2}, 4, 3}, false));
    CHECK(proof != um_proof(key, (um_claim){{1, 2}, 4, 2}, false));
    CHECK(proof != um_proof(um_key_of("Secret"), claim, false));
}

/* The bytes are exactly as long as they are said to be, so ASan sees a read past them. */
static void random_frames_stay_within_bounds(void) {
    int counts[UM_FRAME_NEVER_CAME] = {0}, breaches = 0;
    for (uint64_t random = 0, turn = 0; turn < 20000; turn++) {
        const um_frame_header header = {
            UM_FRAME_MAGIC, (uint16_t)(UM_FRAME_VERSION + !random_below(&random, 50)),
            (uint16_t)random_below(&random, UM_FRAME_TYPES + 1),
            (int32_t)(next_random(&random) >> (32 + random_below(&random, 32))),
            (uint32_t)(next_random(&random) >> (32 + random_below(&random, 32)))};
        const size_t size = 1 + (size_t)random_below(&random, 600);
        uint8_t *bytes = malloc(size);
        if (!bytes)
            abort();
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)next_random(&random);
        memcpy(bytes, &header, size < sizeof header ? size : sizeof header);
        um_frame frame;
        size_t wanted;
        const um_frame_state state = um_frame_parse(bytes, size, &frame, &wanted);
        counts[state]++;
        breaches += wanted > sizeof frame || (state == UM_FRAME_IS_SHORT && wanted <= size);
        if (state == UM_FRAME_IS_WHOLE)
            breaches += wanted > size || frame.header.rank < 0 ||
                        frame.header.rank >= UM_GROUP_MOST_RANKS ||
                        (frame.header.type == UM_FRAME_FAULT && strlen(frame.text) != header.bytes);
        free(bytes);
    }
    CHECK(!breaches);
    for (int state = 0; state < UM_COUNT(counts); state++)
        CHECK_THAT(counts[state] > 100, "state %d came %d times", state, counts[state]);
}

int main(void) {
    hashes_match_the_published_ones();
    a_proof_serves_one_end_of_one_connection();
    random_frames_stay_within_bounds();
    return report_checks();
}
