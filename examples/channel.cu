/* Runs the kernel of channel_kernel.h on two ranks, which are threads that share a GPU.
 *
 *   nvcc channel.cu -lunmoat && ./a.out */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <unmoat/unmoat.h>

#include "channel_kernel.h"

enum { RANKS = 2, ROUNDS = 3 };

static const um_device gpu = {UM_CUDA, 0};
static pthread_barrier_t barrier;

static void require(bool holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "channel: %s\n", otherwise);
        _exit(EXIT_FAILURE);
    }
}

static void check(um_status status) { require(status == UM_OK, um_last_error()); }
static void check(cudaError_t error) { require(!error, cudaGetErrorString(error)); }

/* Threads need no port to find each other. */
static int32_t all_gather(void *rank, const void *own, void *all, int64_t bytes) {
    static const void *offers[RANKS];
    offers[(intptr_t)rank] = own;
    pthread_barrier_wait(&barrier);
    for (int from = 0; from < RANKS; from++)
        memmove((char *)all + from * bytes, offers[from], bytes);
    pthread_barrier_wait(&barrier);
    return 0;
}

static um_comm *join(intptr_t rank) {
    um_comm_options options = {};
    options.size = sizeof options;
    options.ranks = RANKS;
    options.rank = (int32_t)rank;
    options.device = gpu;
    options.device_engine = UM_ENGINE_CHANNELS;
    options.timeout_seconds = 10;
    options.all_gather = all_gather;
    options.all_gather_context = (void *)rank;
    um_comm *comm;
    check(um_comm_create(&options, &comm));
    return comm;
}

static uint32_t word_of(intptr_t rank, uint32_t round, int i) {
    return (uint32_t)rank << 28 | round << 20 | i;
}

/* Allocating, loading a kernel and copying may each wait for the GPU, where the other rank's kernel
 * may be waiting for this one's. So barriers keep them apart from the launches. */
static void *run_rank(void *argument) {
    const intptr_t rank = (intptr_t)argument;
    const int64_t bytes = sizeof(trade_memory);
    trade_memory *host = (trade_memory *)calloc(1, bytes);
    void *base;
    cudaStream_t stream;
    cudaFuncAttributes attributes;
    require(host, "out of memory");
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaFuncGetAttributes(&attributes, trade)); /* loads it */
    check(um_memory_allocate(gpu, bytes, &base));

    um_comm *comm = join(rank);
    const um_tensor memory = um_tensor_dense(base, gpu, UM_U8, 1, &bytes);
    int32_t region;
    um_channel channel;
    check(um_comm_register(comm, &memory, NULL, &region));
    check(um_comm_channel(comm, region, 1 - rank, &channel));

    for (uint32_t round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < BLOCKS * WORDS; i++)
            host->own[i / WORDS][i % WORDS] = word_of(rank, round, i);
        check(um_memory_write(gpu, base, 0, host, bytes, stream));
        pthread_barrier_wait(&barrier);
        trade<<<BLOCKS, THREADS, 0, stream>>>(channel, round);
        check(cudaGetLastError());
        check(um_comm_wait(comm, stream));
        pthread_barrier_wait(&barrier);
        check(um_memory_read(gpu, base, 0, host, bytes, stream));
        for (int i = 0; i < BLOCKS * WORDS; i++) {
            const uint32_t wanted = word_of(1 - rank, round, i);
            require(host->put[i / WORDS][i % WORDS] == wanted, "a put went wrong");
            require(host->got[i / WORDS][i % WORDS] == wanted, "a get went wrong");
            require(host->unpacked[i / WORDS][i % WORDS] == wanted, "a packet went wrong");
        }
    }

    check(um_comm_unregister(comm, region));
    um_comm_free(comm);
    check(um_memory_free(gpu, base));
    check(cudaStreamDestroy(stream));
    free(host);
    return NULL;
}

int main(void) {
    int32_t gpus;
    if (um_device_count(UM_CUDA, &gpus) != UM_OK) {
        printf("skipped: %s\n", um_last_error());
        return 77;
    }
    pthread_t other;
    pthread_barrier_init(&barrier, NULL, RANKS);
    require(!pthread_create(&other, NULL, run_rank, (void *)1), "cannot start a thread");
    run_rank((void *)0);
    pthread_join(other, NULL);
    printf("Two ranks traded %d words by put, by get and by packets, %d times\n", BLOCKS * WORDS,
           ROUNDS);
    return 0;
}
