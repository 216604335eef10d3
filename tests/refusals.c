/* The refusals of the codecs, of `linear`, and of what every call shares. */
#include <stdlib.h>

#include "core/base.h"
#include "refusal.h"

enum { M = 3, N = 8, K = 96, BLOCK = 64, BLOCKS = N * K / BLOCK };

enum {
    QUANTIZE = 1,
    DEQUANTIZE = 2,
    FORWARD = 4,
    BACKWARD = 8,
    CODECS = QUANTIZE | DEQUANTIZE,
    PRODUCTS = FORWARD | BACKWARD,
    EVERY = CODECS | PRODUCTS
};

static struct {
    _Alignas(64) uint8_t workspace[1 << 20];
    float weight[N * K], x[M * K], y[M * N], bias[N];
    float scales[256 / sizeof(float)]; /* room for one tile of CDNA4 */
    float tensor_scale, nested_scale, nested_offset, nested_map[256];
    int32_t non_finite;
    uint8_t data[N * K];
} memory;

static um_tensor weight, x, y, bias, non_finite;
static um_quantized q;
static um_call call;
static uint32_t flags;

static const um_device gpu = {UM_CUDA, 0};

static void reset(void) {
    memset(&memory, FILLER, sizeof memory);
    weight = TENSOR(memory.weight, UM_F32, N, K);
    x = TENSOR(memory.x, UM_F32, M, K);
    y = TENSOR(memory.y, UM_F32, M, N);
    bias = TENSOR(memory.bias, UM_F32, N);
    non_finite = TENSOR(&memory.non_finite, UM_I32, 1);
    q = (um_quantized){sizeof q,
                       UM_NF4,
                       BLOCK,
                       2,
                       {N, K},
                       .data = TENSOR(memory.data, UM_U8, N * K / 2),
                       .scales = TENSOR(memory.scales, UM_F32, BLOCKS)};
    call = (um_call){sizeof call, .workspace = memory.workspace,
                     .workspace_bytes = sizeof memory.workspace, .threads = 1};
    flags = 0;
}

static void nest(void) {
    q.scales.dtype = UM_U8;
    q.nested_scales = TENSOR(&memory.nested_scale, UM_F32, 1);
    q.nested_offset = TENSOR(&memory.nested_offset, UM_F32, 1);
}

static void microscale(int32_t format) {
    q.format = format;
    q.block = format == UM_NVFP4 ? UM_NVFP4_BLOCK : UM_MX_BLOCK;
    q.data.shape[0] = format >= UM_MXFP8_E4M3 ? N * K : N * K / 2;
    q.scales = TENSOR(memory.scales, UM_U8, N * K / q.block);
    if (format == UM_NVFP4)
        q.tensor_scale = TENSOR(&memory.tensor_scale, UM_F32, 1);
}

static void swizzle(void) {
    microscale(UM_MXFP4);
    q.scale_layout = UM_SCALES_CDNA4;
    q.scales.shape[0] = 256;
}

/* Makes every operation need workspace. */
static void reverse_data(void) {
    q.data.offset_bytes = N * K / 2 - 1;
    q.data.strides[0] = -1;
}

static void move_all(um_device device) {
    weight.device = x.device = y.device = bias.device = non_finite.device = device;
    q.data.device = q.scales.device = device;
}

static um_status run(int operation) {
    switch (operation) {
    case QUANTIZE:
        return um_quantize(&weight, &q, &non_finite, flags, &call);
    case DEQUANTIZE:
        return um_dequantize(&q, &weight, &call);
    case FORWARD:
        return um_linear(&x, &q, &bias, &y, &call);
    default:
        return um_linear_backward(&y, &q, &x, &call);
    }
}

static um_status make_plan(int operation, um_plan *plan) {
    switch (operation) {
    case QUANTIZE:
        return um_quantize_plan(&weight, &q, &non_finite, flags, &call, plan);
    case DEQUANTIZE:
        return um_dequantize_plan(&q, &weight, &call, plan);
    case FORWARD:
        return um_linear_plan(&x, &q, &bias, &y, &call, plan);
    default:
        return um_linear_backward_plan(&y, &q, &x, &call, plan);
    }
}

static um_status invoke(int operation, um_plan *plan) {
    return plan ? make_plan(operation, plan) : run(operation);
}

static bool untouched(void) { return is_filler(&memory, sizeof memory); }

static void check_unspoilt_arguments(void) {
    for (int operation = QUANTIZE; operation <= BACKWARD; operation *= 2) {
        CHECK(run(operation) == UM_OK && !untouched());
        reset();
        nest();
        reverse_data();
        CHECK(run(operation) == UM_OK && !untouched());
        reset();
        for (int32_t format = UM_MXFP4; format <= UM_MXFP8_E5M2; format++) {
            microscale(format);
            bias = (um_tensor){0}; /* these weights are tiny, so y would equal it, and FILLER */
            CHECK(run(operation) == UM_OK && !untouched());
            reset();
        }
        swizzle();
        bias = (um_tensor){0};
        CHECK(operation == QUANTIZE || (run(operation) == UM_OK && !untouched()));
        reset();
    }
}

static void check_quantized(void) {
    INVALID(EVERY, q.format = 0, "format=0");
    INVALID(EVERY, q.format = 99, "format=99");
    INVALID(EVERY, q.block = 0, "block=0");
    INVALID(EVERY, q.block = -64, "block=-64");
    INVALID(EVERY, q.block = 16, "block=16");
    INVALID(EVERY, q.block = 96, "block=96 is not a power of two from 32 to 4096");
    INVALID(EVERY, q.block = 8192, "block=8192");
    INVALID(EVERY, q.ndim = -1, "-1 dimensions");
    INVALID(EVERY, q.ndim = UM_MAX_DIMS + 1, "9 dimensions");
    INVALID(EVERY, q.shape[0] = -N, "[-8, 96], with a negative size");
    INVALID(EVERY, q.shape[0] = q.shape[1] = INT64_MAX, "beyond the limit");
    INVALID(EVERY, q.data = (um_tensor){0}, "data is absent");
    INVALID(EVERY, q.data.dtype = UM_F16, "data has dtype f16");
    INVALID(EVERY, q.data.shape[0]--, "data has 383 elements; it must have 384");
    INVALID(EVERY, q.scales = (um_tensor){0}, "scales is absent");
    INVALID(EVERY, q.scales.dtype = UM_BF16, "scales has dtype bf16");
    INVALID(EVERY, q.scales.shape[0]--, "scales has 11 elements; it must have 12");
    INVALID(EVERY, q.scales.shape[0]++, "scales has 13 elements");
    INVALID(EVERY, q.block = 32, "scales has 12 elements; it must have 24");

    INVALID(EVERY, q.scales.dtype = UM_U8, "nested_scales is absent");
    INVALID(EVERY, (nest(), q.scales.dtype = UM_F32), "scales has dtype f32; it must be u8");
    INVALID(EVERY, (nest(), q.nested_scales.shape[0] = 0), "nested_scales has 0 elements");
    INVALID(EVERY, (nest(), q.nested_offset = (um_tensor){0}), "nested_offset is absent");
    INVALID(EVERY, (nest(), q.nested_offset.dtype = UM_F16), "nested_offset has dtype f16");
    INVALID(EVERY, (nest(), q.nested_map = TENSOR(memory.nested_map, UM_F32, 16)),
            "nested_map has 16 elements; it must have 256");
}

static void check_microscaled(void) {
    um_tensor one = TENSOR(&memory.tensor_scale, UM_F32, 1);
    INVALID(EVERY, q.format = UM_MXFP8_E5M2 + 1, "format=7");
    INVALID(EVERY, q.flags = 1, "flags=0x1 has unknown bits");
    INVALID(EVERY, q.scale_layout = 2, "scale_layout=2 is not");
    INVALID(EVERY, q.scale_layout = UM_SCALES_CDNA4, "only the plain layout");
    INVALID(EVERY, q.tensor_scale = one, "only NVFP4 has one");
    INVALID(EVERY, (microscale(UM_MXFP4), q.tensor_scale = one), "only NVFP4 has one");
    INVALID(EVERY, (microscale(UM_MXFP4), q.block = 64),
            "block=64, but this format's blocks are 32");
    INVALID(EVERY, (microscale(UM_NVFP4), q.block = 32),
            "block=32, but this format's blocks are 16");
    INVALID(EVERY, (microscale(UM_MXFP4), q.shape[0] = 16, q.shape[1] = 48),
            "[16, 48] does not end in a multiple of block=32");
    INVALID(EVERY, (microscale(UM_MXFP4), q.ndim = 0, q.data.shape[0] = 1), "[] does not end in");
    INVALID(EVERY, (microscale(UM_MXFP4), nest()), "only the scales of NF4 and FP4 can be nested");
    INVALID(EVERY, (microscale(UM_MXFP4), q.scales.dtype = UM_F32),
            "scales has dtype f32; it must be u8");
    INVALID(EVERY, (microscale(UM_MXFP4), q.scales.shape[0]--),
            "scales has 23 elements; it must have 24");
    INVALID(EVERY, (swizzle(), q.scales.shape[0] = 24), "scales has 24 elements; it must have 256");
    INVALID(EVERY, (microscale(UM_MXFP8_E4M3), q.data.shape[0] /= 2),
            "data has 384 elements; it must have 768");
    INVALID(EVERY, (microscale(UM_NVFP4), q.tensor_scale.dtype = UM_F16),
            "tensor_scale has dtype f16");
    INVALID(EVERY, (microscale(UM_NVFP4), q.tensor_scale.shape[0] = 2),
            "tensor_scale has 2 elements");
    INVALID(EVERY | PLAN_ACCEPTS, (microscale(UM_NVFP4), q.tensor_scale.base = NULL),
            "tensor_scale is a null pointer");

    INVALID(QUANTIZE, flags = UM_QUANTIZE_SCALES_ROUND_DOWN, "only those of MX formats");
    INVALID(QUANTIZE, (microscale(UM_NVFP4), flags = UM_QUANTIZE_SCALES_ROUND_DOWN),
            "only those of MX formats");
    INVALID(QUANTIZE, (microscale(UM_MXFP4), flags = UM_QUANTIZE_GIVEN_OFFSET), "not nested");
    swizzle();
    REFUSE(QUANTIZE, UM_UNSUPPORTED, "swizzle them afterwards");
}

static void check_codec_arguments(void) {
    INVALID(CODECS, weight.dtype = UM_U8, "dtype u8; it must be f32, f16 or bf16");
    INVALID(CODECS, weight.dtype = 77, "dtype 77");
    INVALID(CODECS, weight = TENSOR(memory.weight, UM_F32, K, N), "shape [96, 8]");
    INVALID(CODECS, weight = TENSOR(memory.weight, UM_F32, N * K), "shape [768]");
    INVALID(CODECS, weight = um_tensor_dense(memory.weight, cpu, UM_F32, 9, q.shape),
            "9 dimensions");
    INVALID(CODECS, weight = um_tensor_dense(memory.weight, cpu, UM_F32, 2, NULL), "dimensions");
    INVALID(QUANTIZE, flags = 4, "flags=0x4");
    INVALID(QUANTIZE, flags = UM_QUANTIZE_GIVEN_OFFSET, "not nested");
    INVALID(QUANTIZE, non_finite.dtype = UM_U8, "non_finite has dtype u8");
    INVALID(QUANTIZE, non_finite.shape[0] = 2, "non_finite has 2 elements");
}

static void check_product_arguments(void) {
    INVALID(PRODUCTS, (q.ndim = 1, q.shape[0] = N * K), "two dimensions");
    INVALID(FORWARD, (q.shape[0] = K, q.shape[1] = N),
            "x has shape [3, 96]; for a weight of shape [96, 8] it must end in 8");
    INVALID(FORWARD, x.ndim = 0, "x has shape []");
    INVALID(FORWARD, x.dtype = UM_I32, "x has dtype i32");
    INVALID(FORWARD, y.dtype = UM_F16, "y has dtype f16 but x has dtype f32");
    INVALID(FORWARD, y.shape[0]--, "y has shape [2, 8]; it must have shape [3, 8]");
    INVALID(FORWARD, y = TENSOR(memory.y, UM_F32, M * N), "y has shape [24]");
    INVALID(FORWARD, bias.dtype = UM_BF16, "bias has dtype bf16");
    INVALID(FORWARD, bias.shape[0]--, "bias has shape [7]");
    INVALID(BACKWARD, y.shape[1]--, "grad_y has shape [3, 7]");
    INVALID(BACKWARD, x.shape[1]--, "grad_x has shape [3, 95]");
    INVALID(BACKWARD, x.dtype = UM_BF16, "grad_x has dtype bf16");
}

static void check_views(void) {
    INVALID(PRODUCTS, x.offset_bytes = 2, "x is not aligned");
    INVALID(PRODUCTS, x.offset_bytes = INT64_MIN, "offset_bytes");
    INVALID(PRODUCTS, x.strides[0] = INT64_MIN, "reach beyond");
    INVALID(EVERY, q.scales.offset_bytes = 1, "scales is not aligned");
    INVALID(FORWARD, y.strides[0] = 0, "y has strides [0, 1], so its elements overlap");
    INVALID(FORWARD, y.strides[0] = N - 1, "overlap");
    INVALID(DEQUANTIZE, weight.strides[0] = -1, "overlap");
    INVALID(QUANTIZE, q.scales.strides[0] = 0, "scales has strides [0]");
    INVALID(PRODUCTS | PLAN_ACCEPTS, y.base = &memory.x[M * K - 1], "overlaps");
    INVALID(FORWARD | PLAN_ACCEPTS, bias.base = memory.y, "y overlaps bias");
    INVALID(CODECS | PLAN_ACCEPTS, q.data.base = memory.weight, "overlaps data");
    INVALID(QUANTIZE | PLAN_ACCEPTS, q.scales.base = memory.data, "scales overlaps data");
}

static void check_null_pointers(void) {
    INVALID(EVERY | PLAN_ACCEPTS, q.data.base = NULL, "data is a null pointer");
    INVALID(EVERY | PLAN_ACCEPTS, q.scales.base = NULL, "scales is a null pointer");
    INVALID(CODECS | PLAN_ACCEPTS, weight.base = NULL, "null pointer");
    INVALID(PRODUCTS | PLAN_ACCEPTS, x.base = NULL, "x is a null pointer");
    INVALID(PRODUCTS | PLAN_ACCEPTS, y.base = NULL, "y is a null pointer");
    INVALID(FORWARD | PLAN_ACCEPTS, bias.base = NULL, "bias is a null pointer");
    REFUSED(um_quantize(NULL, &q, NULL, 0, &call), UM_INVALID, "source is a null pointer");
    REFUSED(um_quantize(&weight, NULL, NULL, 0, &call), UM_INVALID, "null pointer");
    REFUSED(um_dequantize(NULL, &weight, &call), UM_INVALID, "null pointer");
    REFUSED(um_dequantize(&q, NULL, &call), UM_INVALID, "out is a null pointer");
    REFUSED(um_linear(NULL, &q, NULL, &y, &call), UM_INVALID, "x is a null pointer");
    REFUSED(um_linear(&x, NULL, NULL, &y, &call), UM_INVALID, "null pointer");
    REFUSED(um_linear(&x, &q, NULL, NULL, &call), UM_INVALID, "y is a null pointer");
    REFUSED(um_linear_backward(NULL, &q, &x, &call), UM_INVALID, "grad_y is a null pointer");
    REFUSED(um_linear_backward(&y, &q, NULL, &call), UM_INVALID, "grad_x is a null pointer");
    for (int operation = QUANTIZE; operation <= BACKWARD; operation *= 2)
        REFUSED(make_plan(operation, NULL), UM_INVALID, "plan is a null pointer");
    REFUSED(um_device_describe(cpu, NULL), UM_INVALID, "info is a null pointer");
    REFUSED(um_memory_scan(NULL, NULL), UM_INVALID, "tensor is a null pointer");
    REFUSED(um_memory_allocate(cpu, 8, NULL), UM_INVALID, "base is a null pointer");
    REFUSED(um_device_count(UM_CPU, NULL), UM_INVALID, "count is a null pointer");
}

static void check_call(void) {
    INVALID(EVERY, call.flags = 4, "call.flags=0x4");
    INVALID(EVERY, call.threads = -1, "call.threads=-1");
    INVALID(EVERY, call.kernel = "imagined", "no kernel \"imagined\" on cpu");
    INVALID(EVERY | PLAN_ACCEPTS, (reverse_data(), call.workspace = NULL),
            "workspace is a null pointer");
    INVALID(EVERY | PLAN_ACCEPTS, (reverse_data(), call.workspace_offset_bytes = 8),
            "not aligned to 16");
    INVALID(EVERY | PLAN_ACCEPTS, (reverse_data(), q.scales.base = memory.workspace),
            "workspace overlaps scales");
    for (int operation = QUANTIZE; operation <= BACKWARD; operation *= 2) {
        um_plan plan = {.size = sizeof plan};
        reverse_data();
        CHECK(make_plan(operation, &plan) == UM_OK);
        INVALID(operation | PLAN_ACCEPTS, call.workspace_bytes = plan.workspace_bytes - 1,
                "this call needs");
    }
}

static void check_struct_sizes(void) {
    INVALID(EVERY, q.size = 0, "size=0");
    INVALID(EVERY, q.size--, "is not the size of its struct");
    INVALID(EVERY, q.size = UINT32_MAX, "size=4294967295");
    INVALID(EVERY, call.size = 0, "call.size=0");
    REFUSED(make_plan(FORWARD, &(um_plan){.size = 4}), UM_INVALID, "plan.size=4");
    REFUSED(um_device_describe(cpu, &(um_device_info){0}), UM_INVALID, "info.size=0");

    /* A caller built against a later version is served, unless it sets a field that we lack. */
    struct {
        um_call call;
        uint64_t added;
    } later = {call, 1};
    later.call.size = sizeof later;
    REFUSED(um_dequantize(&q, &weight, &later.call), UM_UNSUPPORTED, "call sets a field");
    later.added = 0;
    CHECK(um_dequantize(&q, &weight, &later.call) == UM_OK);
    reset();
}

static void check_devices(void) {
    INVALID(PRODUCTS, x.device = gpu, "x is on cuda:0 but data is on cpu");
    INVALID(CODECS, weight.device = gpu, "is on cuda:0 but data is on cpu");
    INVALID(EVERY, q.scales.device.index = 1, "scales is on cpu:1");
    INVALID(EVERY, move_all((um_device){UM_CPU, 1}), "no device cpu:1");
    INVALID(EVERY, move_all((um_device){UM_CPU, -1}), "no device cpu:-1");
    INVALID(EVERY, move_all((um_device){41, 0}), "back end 41");
    INVALID(EVERY, move_all((um_device){-1, 0}), "back end -1");
    CHECK(!um_backend_name(-1) && !um_backend_name(41));
    CHECK(!um_linear_kernel_name(cpu, -1) && !um_linear_kernel_name((um_device){41, 0}, 0));
    CHECK(!um_format_table(0) && !um_dtype_bytes(0) && !um_dtype_bytes(-1) && !um_dtype_bytes(77));
}

static void check_missing_gpu(void) {
    int32_t count = -1;
    void *base = &count;
    REFUSED(um_device_count(UM_CUDA, &count), UM_UNAVAILABLE, "CUDA");
    REFUSED(um_memory_allocate(gpu, 64, &base), UM_UNAVAILABLE, "CUDA");
    CHECK(count == 0 && base == &count);
    REFUSED(um_device_describe(gpu, &(um_device_info){.size = sizeof(um_device_info)}),
            UM_UNAVAILABLE, "CUDA");
    REFUSED(um_device_prepare(gpu), UM_UNAVAILABLE, "CUDA");
    REFUSED(um_stream_wait(gpu, NULL), UM_UNAVAILABLE, "CUDA");
    CHECK(!um_quantize_kernel_name(gpu, 0));
    move_all(gpu);
    REFUSE(EVERY, UM_UNAVAILABLE, "CUDA");
}

static void check_memory_calls(void) {
    void *base = &memory;
    char host[8] = {0};
    REFUSED(um_memory_allocate(cpu, -1, &base), UM_INVALID, "bytes=-1");
    REFUSED(um_memory_allocate(cpu, (int64_t)1 << 60, &base), UM_OUT_OF_MEMORY,
            "cannot allocate 1152921504606846976 bytes");
    CHECK(base == &memory);
    REFUSED(um_memory_write(cpu, memory.x, -4, host, 8, NULL), UM_INVALID, "offset_bytes=-4");
    REFUSED(um_memory_write(cpu, memory.x, 0, NULL, 8, NULL), UM_INVALID, "host is a null pointer");
    REFUSED(um_memory_read(cpu, host, 0, memory.x, -8, NULL), UM_INVALID, "bytes=-8");
    REFUSED(um_memory_read(cpu, NULL, 0, memory.x, 8, NULL), UM_INVALID, "base is a null pointer");
    CHECK(um_memory_allocate(cpu, 0, &base) == UM_OK && !base &&
          um_memory_free(cpu, base) == UM_OK);

    CHECK(um_memory_scan(&weight, NULL) == UM_OK && untouched());
    weight.offset_bytes = 4;
    REFUSED(um_memory_scan(&weight, NULL), UM_INVALID, "aligned to 16");
    reverse_data();
    REFUSED(um_memory_scan(&q.data, NULL), UM_INVALID, "dense");
    reset();
}

int main(void) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1); /* where there is a driver, it finds no device */
    reset();
    check_unspoilt_arguments();
    check_quantized();
    check_microscaled();
    check_codec_arguments();
    check_product_arguments();
    check_views();
    check_null_pointers();
    check_call();
    check_struct_sizes();
    check_devices();
    check_missing_gpu();
    check_memory_calls();
    return report_checks();
}
