/* Seeded expert ids, and the laws that `grouped_linear` and `moe` both obey. */
#ifndef UM_TESTS_ROUTING_H
#define UM_TESTS_ROUTING_H

#include "suite.h"

typedef enum {
    IDS_EVEN = 1, /* any expert, so a token may have one twice */
    IDS_SKEWED,   /* a few experts get most, and the first, the last and others none */
    IDS_ONE_EXPERT,
    IDS_REPEATED, /* all of a token's are the same */
    IDS_WILD,     /* a third, and all of the third token's, name no expert */
    IDS_NO_EXPERT
} id_pattern;

/* Those that resize the experts need microscaled weights. */
typedef enum { NO_LAW, NAN_TOKENS_STAY_APART, HALVES_ADD_UP, WORKSPACE_FOLLOWS_IDS } routing_law;

/* A zeroed one is absent. */
typedef struct {
    int64_t experts, top_k;
    id_pattern pattern;
    int32_t id_dtype;
    routing_law law;
} routing;

/* "e8-top2-wild-i64", for case names. */
typedef struct {
    char text[64];
} routing_text;

routing_text routing_describe(routing how);

/* Each kind in turn. */
int64_t id_of_no_expert(int64_t experts, int32_t dtype, int64_t turn);
/* [tokens, top_k] */
host_array routing_ids(routing how, int64_t tokens, random_source *random);
/* Or -1 for none. */
int64_t expert_of(routing how, const host_array *ids, int64_t pair);

/* Sets of operands, a bit for each, by what their first dimension counts. */
typedef struct {
    int in, ids; /* single operands, by index */
    uint32_t per_token, per_expert;
} routed_operands;

/* For a case's cross_check. */
bool law_holds(routing how, routed_operands places, const test_case *test, const test_run *run);

#endif
