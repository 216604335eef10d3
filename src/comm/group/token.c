#include "comm/group/token.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

static uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static void mix(uint64_t *v, int rounds) {
    for (int round = 0; round < rounds; round++) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

uint64_t um_hash(um_key key, const void *bytes, size_t size) {
    uint64_t v[4] = {key.words[0] ^ 0x736f6d6570736575, key.words[1] ^ 0x646f72616e646f6d,
                     key.words[0] ^ 0x6c7967656e657261, key.words[1] ^ 0x7465646279746573};
    for (size_t at = 0; at <= size; at += 8) {
        const bool is_last = size - at < 8;
        uint64_t word = is_last ? (uint64_t)size << 56 : 0;
        memcpy(&word, (const char *)bytes + at, is_last ? size - at : 8);
        v[3] ^= word;
        mix(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    mix(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

um_key um_key_of(const char *token) {
    return (um_key){{um_hash((um_key){{0, 0}}, token, strlen(token)),
                     um_hash((um_key){{1, 1}}, token, strlen(token))}};
}

uint64_t um_proof(um_key key, um_claim claim, bool is_by_rank_0) {
    const uint64_t words[] = {claim.challenges[0], claim.challenges[1], (uint64_t)claim.ranks,
                              (uint64_t)claim.rank, is_by_rank_0};
    return um_hash(key, words, sizeof words);
}

um_status um_random_fill(void *bytes, size_t size) {
    if (getentropy(bytes, size))
        return um_fail(UM_UNAVAILABLE, "the system gives no random numbers: %s", strerror(errno));
    return UM_OK;
}
