/* The values that are reduced, and the reference's arithmetic. */
#ifndef UM_TESTS_COMM_VALUES_H
#define UM_TESTS_COMM_VALUES_H

#include "ranks.h"

typedef struct {
    int32_t dtype, reduction, ranks;
    bool is_exact; /* the engine takes the ranks in order */
} arithmetic;

bool is_floating(int32_t dtype);
bool is_complex(int32_t dtype);

void fill_bytes(char *to, int64_t bytes, uint64_t seed);
/* Integers are any bits, so they wrap round. Floats have NaNs and infinities among them. */
void fill_values(arithmetic rule, char *to, int64_t count, uint64_t seed);

void reduce_values(arithmetic rule, const char *const *sources, char *out, int64_t count);

/* Copies into `wanted` each float of `found` that the rule allows in its place. */
void accept_values(arithmetic rule, const char *found, char *wanted, int64_t count);

#endif
