/* A caller with its own context, queues and buffers. It needs a platform with two devices. */
#include <stdio.h>

#ifndef UM_OPENCL_REAL_TYPES

int main(void) {
    puts("skipped: the OpenCL headers or loader are not installed");
    return 77;
}

#else

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <string.h>

#include "../check.h"
#include "unmoat/unmoat.h"

enum {
    COUNT = 256,
    BLOCK = 64,
    OUT_BYTES = COUNT * 4,
    ROOM = 4096,
    THREADS = 4,
    ROUNDS = 100,
    EXIT_SKIPPED = 77
};

/* Codes and scales share one buffer, as they do in a caller's arena. */
typedef struct {
    uint8_t codes[COUNT / 2];
    float scales[COUNT / BLOCK];
} packed;

typedef struct {
    cl_context context;
    um_device device;
    packed host;
    um_quantized q;
    um_tensor out;
    um_call call;
} caller;

static cl_device_id devices[2];

static cl_mem new_buffer(cl_context context, cl_mem_flags flags, size_t bytes) {
    static uint8_t zeros[ROOM];
    return clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, bytes, zeros, NULL);
}

static caller new_caller(cl_context context, cl_device_id device, int seed) {
    caller c = {.context = context};
    c.call =
        (um_call){.size = sizeof c.call, .stream = clCreateCommandQueue(context, device, 0, NULL)};
    CHECK(um_opencl_queue_device(c.call.stream, &c.device) == UM_OK);
    for (int i = 0; i < COUNT / 2; i++)
        c.host.codes[i] = (uint8_t)(i * 37 + seed);
    for (int i = 0; i < COUNT / BLOCK; i++)
        c.host.scales[i] = (float)(seed + i + 1);
    cl_mem arena = new_buffer(context, CL_MEM_READ_WRITE, ROOM);
    CHECK(um_memory_write(c.device, arena, 0, &c.host, sizeof c.host, c.call.stream) == UM_OK);
    c.q = (um_quantized){
        .size = sizeof c.q,
        .format = UM_NF4,
        .block = BLOCK,
        .ndim = 1,
        .shape = {COUNT},
        .data = um_tensor_dense(arena, c.device, UM_U8, 1, (int64_t[]){COUNT / 2}),
        .scales = um_tensor_dense(arena, c.device, UM_F32, 1, (int64_t[]){COUNT / BLOCK})};
    c.q.scales.offset_bytes = offsetof(packed, scales);
    c.out = um_tensor_dense(new_buffer(context, CL_MEM_WRITE_ONLY, OUT_BYTES), c.device, UM_F32, 1,
                            c.q.shape);
    return c;
}

static void free_caller(const caller *c) {
    clReleaseMemObject(c->q.data.base);
    clReleaseMemObject(c->out.base);
    clReleaseCommandQueue(c->call.stream);
}

static bool read_out(const caller *c, float *values) {
    return !clEnqueueReadBuffer(c->call.stream, c->out.base, CL_TRUE, (size_t)c->out.offset_bytes,
                                OUT_BYTES, values, 0, NULL, NULL);
}

/* Nothing waits between our kernel and the caller's commands but the order of the queue. */
static bool decodes(const caller *c) {
    float values[COUNT] = {0};
    bool right =
        !clEnqueueWriteBuffer(c->call.stream, c->out.base, CL_TRUE, (size_t)c->out.offset_bytes,
                              OUT_BYTES, values, 0, NULL, NULL) &&
        um_dequantize(&c->q, &c->out, &c->call) == UM_OK && read_out(c, values);
    for (int i = 0; i < COUNT; i++)
        right &=
            values[i] == um_format_table(UM_NF4)[c->host.codes[i / 2] >> (i % 2 ? 0 : 4) & 15] *
                             c->host.scales[i / BLOCK];
    return right;
}

static void expect_refusal(const caller *c, const char *why) {
    um_status status = um_dequantize(&c->q, &c->out, &c->call);
    CHECK_THAT(status == UM_INVALID && strstr(um_last_error(), why), "\"%s\": status %d, %s", why,
               status, um_last_error());
}

static void test_queue_refusals(const caller *good) {
    caller c = *good;
    c.call.stream = clCreateCommandQueue(c.context, devices[1], 0, NULL);
    expect_refusal(&c, "another device");
    c.call.stream =
        clCreateCommandQueue(c.context, devices[0], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    expect_refusal(&c, "out of order");
    c.call.stream = NULL;
    expect_refusal(&c, "another cl_context than the default queue");
    CHECK(um_opencl_queue_prepare(NULL) == UM_INVALID);
}

static void test_buffer_refusals(const caller *good) {
    caller c = *good;
    CHECK(um_memory_allocate(c.device, ROOM, &c.q.scales.base) == UM_OK);
    expect_refusal(&c, "another cl_context than the queue");
    c.q.scales.base = new_buffer(c.context, CL_MEM_WRITE_ONLY, ROOM);
    expect_refusal(&c, "CL_MEM_WRITE_ONLY");
    static _Alignas(16) char host[ROOM + 4];
    c.q.scales.base = clCreateBuffer(c.context, CL_MEM_USE_HOST_PTR, ROOM, host + 4, NULL);
    expect_refusal(&c, "not aligned to 16");
    c = *good;
    c.q.data.offset_bytes = -16;
    expect_refusal(&c, "from byte -16");
    c = *good;
    c.out.offset_bytes = 16;
    expect_refusal(&c, "out spans 1024 bytes from byte 16, but its buffer has only 1024");
    CHECK(um_memory_scan(&c.out, &c.call) == UM_INVALID);
    CHECK(um_memory_write(c.device, c.out.base, 16, host, OUT_BYTES, c.call.stream) == UM_INVALID);
    c = *good;
    c.out.base = new_buffer(c.context, CL_MEM_READ_ONLY, OUT_BYTES);
    expect_refusal(&c, "CL_MEM_READ_ONLY");
}

static void test_view_refusals(const caller *good) {
    caller c = *good;
    c.call.workspace = new_buffer(c.context, CL_MEM_READ_WRITE, ROOM);
    c.call.workspace_bytes = ROOM;
    c.out.strides[0] = 2;
    expect_refusal(&c, "out spans 2044 bytes");
    c.out.strides[0] = -1;
    expect_refusal(&c, "from byte -1020");
    c.out.offset_bytes = OUT_BYTES - 4;
    c.call.workspace_offset_bytes = ROOM - 16;
    expect_refusal(&c, "the workspace spans");
}

static void test_refusals_write_nothing(const caller *c) {
    test_queue_refusals(c);
    test_buffer_refusals(c);
    test_view_refusals(c);
    float values[COUNT];
    bool untouched = read_out(c, values);
    for (int i = 0; i < COUNT; i++)
        untouched &= values[i] == 0;
    CHECK(untouched);
}

static cl_mem part_of(cl_mem whole, size_t origin) {
    return clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                             &(cl_buffer_region){origin, OUT_BYTES}, NULL);
}

static void test_overlap(const caller *good) {
    caller c = *good;
    c.out.base = c.q.data.base;
    expect_refusal(&c, "overlaps");
    c.out.base = part_of(c.q.data.base, 0);
    expect_refusal(&c, "overlaps");
    c.out.base = part_of(c.q.data.base, ROOM / 2);
    CHECK(decodes(&c));
    c.out.base = c.q.data.base;
    c.out.offset_bytes = sizeof(packed);
    CHECK(decodes(&c));
}

static void *decode_often(void *argument) {
    for (int i = 0; i < ROUNDS; i++)
        if (!decodes(argument))
            return NULL;
    return argument;
}

static cl_uint references(cl_context context) {
    cl_uint count = 0;
    clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL);
    return count;
}

/* The threads race to build the program, and then share its kernel. */
static void test_threads_in_a_second_context(void) {
    cl_context context = clCreateContext(NULL, 1, devices, NULL, NULL, NULL);
    caller callers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        callers[i] = new_caller(context, devices[0], i);
    cl_uint before = references(context);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, decode_often, &callers[i]);
    for (int i = 0; i < THREADS; i++) {
        void *result = NULL;
        CHECK(pthread_join(threads[i], &result) == 0 && result);
    }
    cl_uint held = references(context);
    CHECK(held > before && um_opencl_queue_forget(callers[0].call.stream) == UM_OK);
    CHECK(references(context) < held);
    CHECK(um_opencl_queue_prepare(callers[0].call.stream) == UM_OK && references(context) > held);
    CHECK(decodes(&callers[0]));
    for (int i = 0; i < THREADS; i++)
        free_caller(&callers[i]);
}

int main(void) {
    cl_platform_id platform;
    cl_uint count = 0;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, &count) || count < 2) {
        puts("skipped: there is no OpenCL platform with two devices");
        return EXIT_SKIPPED;
    }
    cl_context context = clCreateContext(NULL, 2, devices, NULL, NULL, NULL);
    caller first = new_caller(context, devices[0], 1), second = new_caller(context, devices[1], 2);
    CHECK(first.device.index == 0 && second.device.index == 1);
    test_refusals_write_nothing(&first);
    CHECK_THAT(decodes(&second), "%s", um_last_error());
    CHECK_THAT(decodes(&first), "%s", um_last_error());
    test_overlap(&first);
    test_threads_in_a_second_context();
    return report_checks();
}

#endif
