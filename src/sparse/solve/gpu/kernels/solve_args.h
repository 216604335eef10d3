/* The *schedule*, which is a GPU's analysis of a triangle, and the kernels' arguments.
 *
 * A *node* is a row, or a *part* of a long one: a sum that the row, or another part, takes as an
 * entry. So no node has more than UM_NODE_ENTRIES dependencies. Nodes are numbered level by level,
 * and solved into the workspace in that order, so that neighbouring lanes touch neighbouring
 * values. A node's entries are its dependencies, and then what its row stores on the diagonal. */
#ifndef UM_SPARSE_SOLVE_GPU_KERNELS_SOLVE_ARGS_H
#define UM_SPARSE_SOLVE_GPU_KERNELS_SOLVE_ARGS_H

#include "sparse/indices.h"

enum {
    UM_SOLVE_THREADS = 256,
    UM_LANE_ENTRIES = 4,
    UM_WIDEST_SHIFT = 5, /* a node has 1 << shift lanes, which every wave holds */
    UM_NODE_ENTRIES = UM_LANE_ENTRIES << UM_WIDEST_SHIFT,
    UM_ENTRIES_PER_PART = UM_NODE_ENTRIES / 2 /* a matrix has at least so many for each part */
};

/* Shared memory has a slot for the value of each node of a batch, and then these. */
enum { UM_ZERO_SLOT = UM_SOLVE_THREADS, UM_TICKET_SLOT, UM_SOLVE_SLOTS };

/* The row of a part, and the place of the entry that stands for it, whose value is -1. */
enum { UM_PART = -1 };
enum { UM_NO_GATE = -1 };

typedef struct __attribute__((aligned(8))) {
    int32_t row, dependencies;
} um_solve_node;

/* A wave's nodes end where the next one's begin. */
typedef struct __attribute__((aligned(8))) {
    int32_t first_node, shift;
} um_solve_wave;

/* Offsets in the schedule, in bytes. A *batch* is the waves of one block. A *stage* is a launch of
 * the kernels that do not wait: one level, or a run of narrow ones. */
typedef struct {
    int64_t nodes;   /* um_solve_node [nodes] */
    int64_t starts;  /* [nodes + 1] each one's first entry */
    int64_t sources; /* i32 [entries] the node that each multiplies */
    int64_t places;  /* [entries] where its value is, among the matrix's */
    int64_t waves;   /* um_solve_wave [whole batches of waves + 1] */
    int64_t gates;   /* i32 [batches] a node that is solved shortly before the batch can start */
    int64_t levels;  /* i32 [levels + 1] each one's first node */
    int64_t stages;  /* i32 [stages + 1] each one's first level */
} um_schedule_parts;

typedef struct {
    um_schedule_parts at;
    int64_t n;
    uint32_t tickets; /* one for each batch and column */
    int32_t stage;
    int32_t wide_schedule; /* starts and places are i64 */
    int32_t wide_matrix;
    int32_t conjugated, unit_diagonal, cholesky, unused;
    um_number_words alpha;
} um_solve_args;

#endif
