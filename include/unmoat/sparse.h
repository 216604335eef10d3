/* Sparse linear algebra: CSR, CSC and COO matrices of f32, f64, c64 or c128.
 *
 * The same call on the same device gives the same bits, with or without an analysis. Unsorted
 * indices, duplicates (which add up), stored zeros, empty rows and empty matrices are ordinary
 * input. Operations trust a matrix's structure: um_sparse_check is what tests it.
 *
 * All values of a call have one dtype, and its input matrices one index dtype. Dense operands may
 * have any strides. Calls neither allocate nor wait, unless they say so. */
#ifndef UNMOAT_SPARSE_H
#define UNMOAT_SPARSE_H

#include "core.h"

UM_BEGIN_DECLS

typedef enum { UM_CSR = 1, UM_CSC = 2, UM_COO = 3 } um_sparse_format;

/* What is known of a matrix. The first three are promises, which save work. A *line* is a row, or
 * in CSC a column. */
enum {
    UM_SPARSE_GROUPED = 1,    /* lines ascend, as they always do in CSR and CSC */
    UM_SPARSE_SORTED = 2,     /* so do the indices within each */
    UM_SPARSE_CANONICAL = 4,  /* and none is repeated */
    UM_SPARSE_CONJUGATED = 8, /* it stands for the conjugates of its values */
    UM_SPARSE_PADDED = 16     /* COO entries with an index out of range are passed over */
};

/* A view of arrays that the caller owns. Both index arrays are i32, or both i64, and count from 0.
 * In CSR and CSC, what lies past the last pointer may be anything. */
typedef struct {
    uint32_t size;
    uint32_t flags;
    int64_t format; /* um_sparse_format */
    int64_t rows, columns;
    um_tensor outer;  /* [lines + 1] pointers, or in COO [entries] rows */
    um_tensor inner;  /* [entries] columns, or in CSC rows */
    um_tensor values; /* [entries] */
} um_sparse;

/* Views of the same arrays. Any operation takes them, so none has an argument for transposing. */
UM_API um_sparse um_sparse_transposed(const um_sparse *a);
UM_API um_sparse um_sparse_adjoint(const um_sparse *a);

/* With real values, `imaginary` must be 0. Where a beta is 0, what it multiplies is not read. */
typedef struct {
    double real, imaginary;
} um_scalar;

/* What an `_analyze` call learns, for its operation to use any number of times. Unless it says
 * otherwise, it holds for any matrices of the same structure, whatever their values.
 *
 * The `_plan` twin of the `_analyze` call sets memory_bytes. The caller then provides that much on
 * the matrices' device, aligned to 16 bytes, and frees it when done. */
typedef struct {
    uint32_t size;
    uint32_t flags; /* none yet */
    void *memory;
    int64_t memory_offset_bytes;
    int64_t memory_bytes;
    int64_t entries;   /* of a sparse result, whose arrays the caller then makes */
    int64_t notes[48]; /* the library's own */
} um_sparse_analysis;

/* In each operation with a sparse result, `out` has the result's shape, and the format and index
 * dtype that the caller wants. One that does not fit i32 indices is refused. */

/* Structure */

/* Refuses a first pointer that is not 0, one that decreases or passes the entries, and an index
 * out of range, and names the first such position. `found` may be NULL, and receives those of
 * GROUPED, SORTED and CANONICAL that hold; none does if padding comes before an entry. It waits
 * for the stream. */
UM_API um_status um_sparse_check(const um_sparse *a, uint32_t *found, const um_call *call);
UM_API um_status um_sparse_check_plan(const um_sparse *a, uint32_t *found, const um_call *call,
                                      um_plan *plan);

/* Converts, transposes and sorts: `out` gets every entry of a, duplicates too. Its flags ask for
 * GROUPED or SORTED; entries that those leave tied keep their order. Padding gets indices of
 * -1 and a value of 0, and if `out` is grouped comes last. */
UM_API um_status um_sparse_convert(const um_sparse *a, const um_sparse *out, const um_call *call);
UM_API um_status um_sparse_convert_plan(const um_sparse *a, const um_sparse *out,
                                        const um_call *call, um_plan *plan);

enum {
    UM_COMPRESS_SUM_DUPLICATES = 1, /* in their order; the result is canonical */
    UM_COMPRESS_DROP_SMALL = 2,     /* then drop those with |value| <= tolerance; NaNs stay */
    UM_COMPRESS_KEEP_BAND = 4       /* and those outside lowest <= column - row <= highest */
};

typedef struct {
    uint32_t size;
    uint32_t flags;
    double tolerance;
    int64_t lowest, highest;
} um_compress_rule;

/* `out` has a's format. The analysis waits for the stream; with DROP_SMALL it is for these values
 * only. */
UM_API um_status um_sparse_compress_analyze(const um_sparse *a, const um_compress_rule *rule,
                                            um_sparse_analysis *analysis, const um_call *call);
UM_API um_status um_sparse_compress_analyze_plan(const um_sparse *a, const um_compress_rule *rule,
                                                 um_sparse_analysis *analysis, const um_call *call,
                                                 um_plan *plan);
UM_API um_status um_sparse_compress(const um_sparse *a, const um_compress_rule *rule,
                                    const um_sparse_analysis *analysis, const um_sparse *out,
                                    const um_call *call);
UM_API um_status um_sparse_compress_plan(const um_sparse *a, const um_compress_rule *rule,
                                         const um_sparse_analysis *analysis, const um_sparse *out,
                                         const um_call *call, um_plan *plan);

UM_API um_status um_sparse_to_dense(const um_sparse *a, const um_tensor *out, const um_call *call);
UM_API um_status um_sparse_to_dense_plan(const um_sparse *a, const um_tensor *out,
                                         const um_call *call, um_plan *plan);

/* The elements that are not 0, canonical. The analysis waits for the stream, and is for these
 * values and this um_sparse_format only. */
UM_API um_status um_sparse_from_dense_analyze(const um_tensor *dense, int32_t format,
                                              um_sparse_analysis *analysis, const um_call *call);
UM_API um_status um_sparse_from_dense_analyze_plan(const um_tensor *dense, int32_t format,
                                                   um_sparse_analysis *analysis,
                                                   const um_call *call, um_plan *plan);
UM_API um_status um_sparse_from_dense(const um_tensor *dense, const um_sparse_analysis *analysis,
                                      const um_sparse *out, const um_call *call);
UM_API um_status um_sparse_from_dense_plan(const um_tensor *dense,
                                           const um_sparse_analysis *analysis, const um_sparse *out,
                                           const um_call *call, um_plan *plan);

enum { UM_CONJUGATE_X = 1, UM_CONJUGATE_Y = 2 };

/* out = alpha x, for a matrix's arrays or a dense operand; flags may be UM_CONJUGATE_X. Each is of
 * any of the four dtypes, and a real `out` takes the real part. x may also be i32 or i64, and then
 * with an alpha of 1 so may `out`, if the values fit. They may be the same view. */
UM_API um_status um_sparse_scale(um_scalar alpha, const um_tensor *x, uint32_t flags,
                                 const um_tensor *out, const um_call *call);
UM_API um_status um_sparse_scale_plan(um_scalar alpha, const um_tensor *x, uint32_t flags,
                                      const um_tensor *out, const um_call *call, um_plan *plan);

/* Products with dense operands */

/* SpMV and SpMM: y = alpha a x + beta y, with x [columns] and y [rows], or x [columns, n] and
 * y [rows, n]. flags may be UM_CONJUGATE_X.
 *
 * The analysis may be NULL, and is then made in the workspace. It divides the work, and holds the
 * entries' order by rows if a is not stored so. One serves every n. On a GPU it may also copy the
 * values; a product tests the copy, and is only slower if they have changed. */
UM_API um_status um_sparse_multiply_analyze(const um_sparse *a, um_sparse_analysis *analysis,
                                            const um_call *call);
UM_API um_status um_sparse_multiply_analyze_plan(const um_sparse *a, um_sparse_analysis *analysis,
                                                 const um_call *call, um_plan *plan);
UM_API um_status um_sparse_multiply(um_scalar alpha, const um_sparse *a, const um_tensor *x,
                                    um_scalar beta, const um_tensor *y, uint32_t flags,
                                    const um_sparse_analysis *analysis, const um_call *call);
UM_API um_status um_sparse_multiply_plan(um_scalar alpha, const um_sparse *a, const um_tensor *x,
                                         um_scalar beta, const um_tensor *y, uint32_t flags,
                                         const um_sparse_analysis *analysis, const um_call *call,
                                         um_plan *plan);

/* SDDMM: each stored value of c becomes alpha (x y)[row, column] + beta value, with x [rows, k]
 * and y [k, columns]. flags may be UM_CONJUGATE_X and UM_CONJUGATE_Y. */
UM_API um_status um_sparse_sample(um_scalar alpha, const um_tensor *x, const um_tensor *y,
                                  um_scalar beta, const um_sparse *c, uint32_t flags,
                                  const um_call *call);
UM_API um_status um_sparse_sample_plan(um_scalar alpha, const um_tensor *x, const um_tensor *y,
                                       um_scalar beta, const um_sparse *c, uint32_t flags,
                                       const um_call *call, um_plan *plan);

/* Sums and products of sparse matrices. Each analysis waits for the stream. `out` is canonical CSR,
 * and keeps entries that cancel to 0; for CSC, transpose every operand. */

/* In the place of the sum, (alpha a) times (beta b) at each position that both store. */
enum { UM_ADD_INTERSECT = 1 };

/* out = alpha a + beta b. */
UM_API um_status um_sparse_add_analyze(const um_sparse *a, const um_sparse *b, uint32_t flags,
                                       um_sparse_analysis *analysis, const um_call *call);
UM_API um_status um_sparse_add_analyze_plan(const um_sparse *a, const um_sparse *b, uint32_t flags,
                                            um_sparse_analysis *analysis, const um_call *call,
                                            um_plan *plan);
UM_API um_status um_sparse_add(um_scalar alpha, const um_sparse *a, um_scalar beta,
                               const um_sparse *b, uint32_t flags,
                               const um_sparse_analysis *analysis, const um_sparse *out,
                               const um_call *call);
UM_API um_status um_sparse_add_plan(um_scalar alpha, const um_sparse *a, um_scalar beta,
                                    const um_sparse *b, uint32_t flags,
                                    const um_sparse_analysis *analysis, const um_sparse *out,
                                    const um_call *call, um_plan *plan);

/* SpGEMM: out = alpha a b + beta d, where d may be NULL. Workspace and analysis are of the order of
 * the inputs and the result, however many products there are. */
UM_API um_status um_sparse_product_analyze(const um_sparse *a, const um_sparse *b,
                                           const um_sparse *d, um_sparse_analysis *analysis,
                                           const um_call *call);
UM_API um_status um_sparse_product_analyze_plan(const um_sparse *a, const um_sparse *b,
                                                const um_sparse *d, um_sparse_analysis *analysis,
                                                const um_call *call, um_plan *plan);
UM_API um_status um_sparse_product(um_scalar alpha, const um_sparse *a, const um_sparse *b,
                                   um_scalar beta, const um_sparse *d,
                                   const um_sparse_analysis *analysis, const um_sparse *out,
                                   const um_call *call);
UM_API um_status um_sparse_product_plan(um_scalar alpha, const um_sparse *a, const um_sparse *b,
                                        um_scalar beta, const um_sparse *d,
                                        const um_sparse_analysis *analysis, const um_sparse *out,
                                        const um_call *call, um_plan *plan);

/* Triangular solves and incomplete factors.
 *
 * `pivot`, an i64 [1], receives the first row whose pivot is zero or missing, or -1; the result is
 * then undefined. If it is NULL the call waits for the stream, and fails with that row's number.
 * Their analyses allocate on the host and wait for the stream, and so do they without one. */

enum {
    UM_SOLVE_UPPER = 1,        /* of a as it is viewed; otherwise the lower triangle */
    UM_SOLVE_UNIT_DIAGONAL = 2 /* stored diagonal entries are passed over */
};

/* Solves t x = alpha b, where t is a triangle of the square a; its other entries are passed over.
 * b and x are [rows] or [rows, n], and may be the same view. */
UM_API um_status um_sparse_solve_analyze(const um_sparse *a, uint32_t flags,
                                         um_sparse_analysis *analysis, const um_call *call);
UM_API um_status um_sparse_solve_analyze_plan(const um_sparse *a, uint32_t flags,
                                              um_sparse_analysis *analysis, const um_call *call,
                                              um_plan *plan);
UM_API um_status um_sparse_solve(um_scalar alpha, const um_sparse *a, const um_tensor *b,
                                 const um_tensor *x, uint32_t flags, const um_tensor *pivot,
                                 const um_sparse_analysis *analysis, const um_call *call);
UM_API um_status um_sparse_solve_plan(um_scalar alpha, const um_sparse *a, const um_tensor *b,
                                      const um_tensor *x, uint32_t flags, const um_tensor *pivot,
                                      const um_sparse_analysis *analysis, const um_call *call,
                                      um_plan *plan);

typedef enum {
    UM_ILU0 = 1, /* U, and below it L, whose diagonal is 1 */
    UM_IC0 = 2   /* L of L L^H, from the lower triangle; the rest is copied. Pivots must be > 0 */
} um_factor_kind;

/* `values` [entries] receives the factors in the structure of a, a square canonical CSR. The
 * analysis is that of a solve with its lower triangle. */
UM_API um_status um_sparse_factor(const um_sparse *a, int32_t kind, const um_tensor *values,
                                  const um_tensor *pivot, const um_sparse_analysis *analysis,
                                  const um_call *call);
UM_API um_status um_sparse_factor_plan(const um_sparse *a, int32_t kind, const um_tensor *values,
                                       const um_tensor *pivot, const um_sparse_analysis *analysis,
                                       const um_call *call, um_plan *plan);

/* Which operation's kernels to list. */
typedef enum {
    UM_SPARSE_STRUCTURE = 1,
    UM_SPARSE_MULTIPLY = 2,
    UM_SPARSE_SAMPLE = 3,
    UM_SPARSE_ADD = 4,
    UM_SPARSE_PRODUCT = 5,
    UM_SPARSE_SOLVE = 6,
    UM_SPARSE_FACTOR = 7
} um_sparse_operation;

/* The names for um_call.kernel on a device, best first, and NULL past the last. An analysis serves
 * all the kernels of its operation. */
UM_API const char *um_sparse_kernel_name(um_device device, int32_t operation, int32_t index);

UM_END_DECLS

#endif
