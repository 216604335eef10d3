/* Dense products by cuBLASLt. It is column-major, so it computes out^T = b^T * a^T. */
#include "device/cuda/blas.h"

#include <inttypes.h>

#include "device/cuda/state.h"

typedef struct {
    UM_BLAS_FUNCTIONS(UM_SYMBOL_MEMBER)
} blas_functions;

#define ROW(result, name, parameters) {#name, offsetof(blas_functions, name)},
static const um_symbol symbols[] = {UM_BLAS_FUNCTIONS(ROW)};

static blas_functions blas;
static bool found;
static pthread_once_t once = PTHREAD_ONCE_INIT;

typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, out;
    cublasLtMatmulPreference_t preference;
} descriptors;

static void open_once(void) {
    const char *names[] = {"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11", NULL};
    /* One from a later CUDA than the driver's would load, and then fail. */
    int first = um_cuda.version >= 13000 ? 0 : um_cuda.version >= 12000 ? 1 : 2;
    void *library = um_library_open(names + first);
    found = library && !um_library_bind(library, symbols, UM_COUNT(symbols), &blas);
}

bool um_cuda_blas_found(void) {
    pthread_once(&once, open_once);
    return found;
}

static um_status check(cublasStatus_t result) {
    if (result == UM_CUBLAS_STATUS_ALLOC_FAILED)
        return um_fail(UM_OUT_OF_MEMORY, "out of memory in cuBLASLt");
    return result ? um_fail(UM_DEVICE_FAULT, "cuBLASLt failed with status %u", result) : UM_OK;
}

um_status um_cuda_blas_prepare(const um_context *context) {
    um_cuda_state *state = context->state;
    um_status status = UM_OK;
    if (state->blas)
        return UM_OK;
    unsigned mode = um_modules_begin_loading(&state->modules);
    cublasLtHandle_t handle = state->blas;
    if (!handle)
        status = check(blas.cublasLtCreate(&handle));
    if (status == UM_OK)
        state->blas = handle;
    um_modules_end_loading(&state->modules, mode);
    return status;
}

static void *pointer(um_buffer buffer) { return (void *)(uintptr_t)um_cuda_address_of(buffer); }

static um_status describe_operation(const um_product *product, cublasLtMatmulDesc_t *operation) {
    const int32_t transpose = UM_CUBLAS_OP_T, epilogue = UM_CUBLASLT_EPILOGUE_BIAS;
    const void *bias = pointer(product->bias);
    const bool is_integer = product->dtype == UM_I8;
    UM_TRY(check(blas.cublasLtMatmulDescCreate(
        operation, is_integer ? UM_CUBLAS_COMPUTE_32I : UM_CUBLAS_COMPUTE_32F,
        is_integer ? UM_CUDA_R_32I : UM_CUDA_R_32F)));
    if (product->b_is_transposed)
        UM_TRY(check(blas.cublasLtMatmulDescSetAttribute(*operation, UM_CUBLASLT_MATMUL_DESC_TRANSA,
                                                         &transpose, sizeof transpose)));
    if (!bias)
        return UM_OK;
    UM_TRY(check(blas.cublasLtMatmulDescSetAttribute(*operation, UM_CUBLASLT_MATMUL_DESC_EPILOGUE,
                                                     &epilogue, sizeof epilogue)));
    return check(blas.cublasLtMatmulDescSetAttribute(
        *operation, UM_CUBLASLT_MATMUL_DESC_BIAS_POINTER, (const void *)&bias, sizeof bias));
}

static um_status describe_matrix(int32_t dtype, int64_t rows, int64_t columns,
                                 cublasLtMatrixLayout_t *layout) {
    cudaDataType_t type = dtype == UM_F32   ? UM_CUDA_R_32F
                          : dtype == UM_F16 ? UM_CUDA_R_16F
                          : dtype == UM_I8  ? UM_CUDA_R_8I
                          : dtype == UM_I32 ? UM_CUDA_R_32I
                                            : UM_CUDA_R_16BF;
    return check(
        blas.cublasLtMatrixLayoutCreate(layout, type, (uint64_t)columns, (uint64_t)rows, columns));
}

/* The alignment that every operand has, so that the choice does not depend on addresses, and no
 * reduction that rounds to 16 bits on the way. */
static um_status describe_preference(cublasLtMatmulPreference_t *preference) {
    const uint32_t alignment = 16, reductions = UM_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    UM_TRY(check(blas.cublasLtMatmulPreferenceCreate(preference)));
    for (unsigned attribute = UM_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
         attribute <= UM_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; attribute++)
        UM_TRY(check(blas.cublasLtMatmulPreferenceSetAttribute(*preference, attribute, &alignment,
                                                               sizeof alignment)));
    return check(blas.cublasLtMatmulPreferenceSetAttribute(
        *preference, UM_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions,
        sizeof reductions));
}

static um_status multiply(cublasLtHandle_t handle, const um_product *p, descriptors *made,
                          void *stream) {
    UM_TRY(describe_operation(p, &made->operation));
    UM_TRY(describe_matrix(p->dtype, p->m, p->k, &made->a));
    UM_TRY(describe_matrix(p->dtype, p->b_is_transposed ? p->n : p->k,
                           p->b_is_transposed ? p->k : p->n, &made->b));
    UM_TRY(describe_matrix(p->dtype == UM_I8 ? UM_I32 : p->dtype, p->m, p->n, &made->out));
    UM_TRY(describe_preference(&made->preference));

    um_blas_choice choice;
    int choices = 0;
    UM_TRY(check(blas.cublasLtMatmulAlgoGetHeuristic(handle, made->operation, made->b, made->a,
                                                     made->out, made->out, made->preference, 1,
                                                     &choice, &choices)));
    if (!choices)
        return um_fail(UM_UNSUPPORTED,
                       "cuBLASLt has no kernel for m=%" PRId64 ", n=%" PRId64 ", k=%" PRId64, p->m,
                       p->n, p->k);
    const float float_one = 1;
    const int32_t integer_one = 1, zero = 0; /* as a float too */
    const void *one = p->dtype == UM_I8 ? (const void *)&integer_one : &float_one;
    return check(blas.cublasLtMatmul(
        handle, made->operation, one, pointer(p->b), made->b, pointer(p->a), made->a, &zero,
        pointer(p->out), made->out, pointer(p->out), made->out, choice.algorithm, NULL, 0, stream));
}

um_status um_cuda_blas_multiply(const um_context *context, const um_product *product,
                                void *stream) {
    um_cuda_state *state = context->state;
    descriptors made = {0};
    UM_TRY(um_cuda_blas_prepare(context));
    um_status status = multiply(state->blas, product, &made, stream);
    cublasLtMatrixLayout_t layouts[] = {made.a, made.b, made.out};
    for (int i = 0; i < UM_COUNT(layouts); i++)
        if (layouts[i])
            blas.cublasLtMatrixLayoutDestroy(layouts[i]);
    if (made.operation)
        blas.cublasLtMatmulDescDestroy(made.operation);
    if (made.preference)
        blas.cublasLtMatmulPreferenceDestroy(made.preference);
    return status;
}
