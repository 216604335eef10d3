/* The installed header alone: Random123's known answers, and the emulated wide multiply. */
#include "unmoat/philox.h"

#include <inttypes.h>

#include "check.h"
#include "philox_answers.h"

static void check_products(uint64_t a, uint64_t b) {
    const uint64_t wanted = (uint64_t)((__uint128_t)a * b >> 64);
    CHECK_THAT(um_multiply_high_emulated(a, b) == wanted && um_multiply_high(a, b) == wanted,
               "%#" PRIx64 " times %#" PRIx64, a, b);
}

static void check_multiplies(void) {
    static const uint64_t halves[] = {0,          1,          2,          0xffff,    0x10000,
                                      0x7fffffff, 0x80000000, 0xfffffffe, 0xffffffff};
    enum { HALVES = sizeof halves / sizeof *halves, EDGES = HALVES * HALVES };
    for (int i = 0; i < EDGES; i++) {
        const uint64_t a = halves[i / HALVES] << 32 | halves[i % HALVES];
        for (int j = 0; j < EDGES; j++)
            check_products(a, halves[j / HALVES] << 32 | halves[j % HALVES]);
        check_products(a, UM_PHILOX_4X64_FACTOR_0);
        check_products(UM_PHILOX_4X64_FACTOR_1, a);
        check_products(a, UM_PHILOX_2X64_FACTOR);
    }
}

static void make(const philox_answer *known, uint64_t *made) {
    const uint64_t *c = known->counter, *k = known->key;
    if (known->bits == 64 && known->words == 4) {
        const um_block4x64 block =
            um_philox4x64((um_block4x64){{c[0], c[1], c[2], c[3]}}, k[0], k[1]);
        for (int i = 0; i < 4; i++)
            made[i] = block.word[i];
    } else if (known->bits == 64) {
        const um_block2x64 block = um_philox2x64((um_block2x64){{c[0], c[1]}}, k[0]);
        made[0] = block.word[0], made[1] = block.word[1];
    } else if (known->words == 4) {
        const um_block4x32 block =
            um_philox4x32((um_block4x32){{c[0], c[1], c[2], c[3]}}, k[0], k[1]);
        for (int i = 0; i < 4; i++)
            made[i] = block.word[i];
    } else {
        const um_block2x32 block = um_philox2x32((um_block2x32){{c[0], c[1]}}, k[0]);
        made[0] = block.word[0], made[1] = block.word[1];
    }
}

int main(void) {
    check_multiplies();
    for (size_t i = 0; i < sizeof philox_answers / sizeof *philox_answers; i++) {
        uint64_t made[4] = {0};
        make(&philox_answers[i], made);
        for (int word = 0; word < 4; word++)
            CHECK_THAT(made[word] == philox_answers[i].answer[word], "answer %zu, word %d", i,
                       word);
    }
    return report_checks();
}
