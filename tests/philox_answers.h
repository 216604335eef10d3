/* Random123's known answers for ten rounds: all zeros, all ones, and the digits of pi. */
#ifndef UM_TESTS_PHILOX_ANSWERS_H
#define UM_TESTS_PHILOX_ANSWERS_H

#include <stdint.h>

typedef struct {
    int words, bits;
    uint64_t counter[4], key[2], answer[4];
} philox_answer;

static const philox_answer philox_answers[] = {
    {4, 32, {0}, {0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
    {4,
     32,
     {0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
     {0xffffffff, 0xffffffff},
     {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
    {4,
     32,
     {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
     {0xa4093822, 0x299f31d0},
     {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    {2, 32, {0}, {0}, {0xff1dae59, 0x6cd10df2}},
    {2, 32, {0xffffffff, 0xffffffff}, {0xffffffff}, {0x2c3f628b, 0xab4fd7ad}},
    {2, 32, {0x243f6a88, 0x85a308d3}, {0x13198a2e}, {0xdd7ce038, 0xf62a4c12}},
    {4,
     64,
     {0},
     {0},
     {0x16554d9eca36314c, 0xdb20fe9d672d0fdc, 0xd7e772cee186176b, 0x7e68b68aec7ba23b}},
    {4,
     64,
     {0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff},
     {0xffffffffffffffff, 0xffffffffffffffff},
     {0x87b092c3013fe90b, 0x438c3c67be8d0224, 0x9cc7d7c69cd777b6, 0xa09caebf594f0ba0}},
    {4,
     64,
     {0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0, 0x082efa98ec4e6c89},
     {0x452821e638d01377, 0xbe5466cf34e90c6c},
     {0xa528f45403e61d95, 0x38c72dbd566e9788, 0xa5a1610e72fd18b5, 0x57bd43b5e52b7fe6}},
    {2, 64, {0}, {0}, {0xca00a0459843d731, 0x66c24222c9a845b5}},
    {2,
     64,
     {0xffffffffffffffff, 0xffffffffffffffff},
     {0xffffffffffffffff},
     {0x65b021d60cd8310f, 0x4d02f3222f86df20}},
    {2,
     64,
     {0x243f6a8885a308d3, 0x13198a2e03707344},
     {0xa4093822299f31d0},
     {0x0a5e742c2997341c, 0xb0f883d38000de5d}},
};

#endif
