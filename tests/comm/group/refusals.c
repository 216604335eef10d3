/* Bad options and arguments are refused with their cause, and the communicator goes on. */
#include <math.h>
#include <string.h>

#include "../../check.h"
#include "unmoat/unmoat.h"

static float memory[16];

static void check_refused(int line, um_status found, um_status wanted, const char *cause) {
    static const float zeros[16];
    check_at(line,
             found == wanted && strstr(um_last_error(), cause) &&
                 !memcmp((const char *)memory, (const char *)zeros, sizeof zeros),
             "status %d and \"%s\"; wanted %d and \"%s\"", found, um_last_error(), wanted, cause);
}

#define INVALID(status, cause) check_refused(__LINE__, status, UM_INVALID, cause)
#define CREATE(...)                                                                                \
    um_comm_create(&(um_comm_options){.size = sizeof(um_comm_options), __VA_ARGS__}, &comm)

static um_tensor part(int64_t first, int32_t dtype, int64_t count) {
    return um_tensor_dense(memory + first, (um_device){0}, dtype, 1, &count);
}

static void bad_options(void) {
    um_comm *comm = NULL;
    INVALID(um_comm_create(NULL, &comm), "options");
    INVALID(CREATE(.ranks = -1), "ranks=-1");
    INVALID(CREATE(.ranks = 1 << 20), "16384");
    INVALID(CREATE(.ranks = 2, .rank = 2), "rank=2");
    INVALID(CREATE(.ranks = 1, .port = 65536), "port=65536");
    INVALID(CREATE(.ranks = 1, .timeout_seconds = NAN), "timeout_seconds");
    INVALID(CREATE(.ranks = 1, .flags = 4), "flags");
    INVALID(CREATE(.ranks = 1, .cpu_engine = UM_ENGINE_NCCL), "cpu_engine");
    INVALID(CREATE(.ranks = 1, .device_engine = UM_ENGINE_NCCL), "the device is the CPU");
    CHECK(!comm);
}

static void bad_tensors(um_comm *comm) {
    const um_tensor in = part(0, UM_F32, 4), out = part(8, UM_F32, 4), shifted = part(1, UM_F32, 4),
                    longer = part(8, UM_F32, 5), integers = part(8, UM_I32, 4);
    um_tensor strided = out, misaligned = out, elsewhere = out;
    strided.strides[0] = 2;
    misaligned.offset_bytes = 1;
    elsewhere.device.backend = UM_CUDA;
    INVALID(um_comm_all_reduce(comm, NULL, &out, UM_SUM, NULL), "in");
    INVALID(um_comm_all_reduce(comm, &in, &longer, UM_SUM, NULL), "5 elements");
    INVALID(um_comm_all_reduce(comm, &in, &integers, UM_SUM, NULL), "i32");
    INVALID(um_comm_all_reduce(comm, &in, &shifted, UM_SUM, NULL), "overlaps");
    INVALID(um_comm_all_gather(comm, &in, &shifted, NULL), "this rank's block");
    INVALID(um_comm_all_reduce(comm, &in, &strided, UM_SUM, NULL), "dense");
    INVALID(um_comm_all_reduce(comm, &in, &misaligned, UM_SUM, NULL), "aligned");
    INVALID(um_comm_all_reduce(comm, &in, &elsewhere, UM_SUM, NULL), "cuda:0");
}

static void bad_calls(um_comm *comm) {
    const um_tensor in = part(0, UM_F32, 4), complex = part(0, UM_C64, 2);
    int32_t region;
    INVALID(um_comm_barrier(NULL), "comm");
    INVALID(um_comm_all_reduce(comm, &in, &in, 0, NULL), "reduction=0");
    INVALID(um_comm_all_reduce(comm, &complex, &complex, UM_MAX, NULL), "no max");
    INVALID(um_comm_broadcast(comm, &in, 1, NULL), "root=1");
    INVALID(um_comm_send(comm, &in, 0, NULL), "this rank");
    INVALID(um_comm_recv(comm, &in, -1, NULL), "from=-1");
    check_refused(__LINE__, um_comm_register(comm, &in, NULL, &region), UM_UNSUPPORTED, "channels");
}

int main(void) {
    um_comm *comm;
    bad_options();
    if (CHECK(CREATE(.ranks = 1) == UM_OK)) {
        bad_tensors(comm);
        bad_calls(comm);
        CHECK(um_comm_barrier(comm) == UM_OK);
        um_comm_free(comm);
    }
    return report_checks();
}
