/* Times `linear` for one token (bf16, NF4 in blocks of 64) on any device, through the public API.
 *
 *   linear_devices opencl:0 [kernel [N K]]      the kernel "best" leaves the choice to the library
 *
 * Calls rotate through copies of the weight, so that no cache holds them, and many are queued
 * between two waits. Every copy's answer is checked. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <unmoat/unmoat.h>

enum { BLOCK = 64, ROTATED_BYTES = 400 << 20, MOST_COPIES = 64, ROUNDS = 5, MOST_CALLS = 1000 };
enum { CHECKED_ROW_STEP = 17, EXIT_SKIPPED = 77 };
static const double round_seconds = 0.05, bf16_tolerance = 5e-3;

typedef struct {
    int64_t n, k;
    uint8_t *codes;
    float *scales;
    uint16_t *x;
} problem;

typedef struct {
    um_tensor x, y[MOST_COPIES];
    um_quantized weights[MOST_COPIES];
    int copies;
    um_call call;
} placed_problem;

static _Noreturn void stop(const char *why) {
    fprintf(stderr, "linear_devices: %s\n", why);
    exit(EXIT_FAILURE);
}

static void check(um_status status) {
    if (status != UM_OK)
        stop(um_last_error());
}

static void *allocate(int64_t count, size_t bytes) {
    void *memory = calloc((size_t)count, bytes);
    if (!memory)
        stop("out of host memory");
    return memory;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static uint32_t random_bits(void) {
    static uint64_t state;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(state >> 32);
}

static float widen(uint16_t bf16) {
    union {
        uint32_t bits;
        float value;
    } both = {(uint32_t)bf16 << 16};
    return both.value;
}

static int64_t weight_bytes(const problem *p) { return p->n * p->k / 2 + p->n * p->k / BLOCK * 4; }

static problem make_problem(int64_t n, int64_t k) {
    problem p = {n, k, allocate(n * k / 2, 1), allocate(n * k / BLOCK, 4), allocate(k, 2)};
    for (int64_t i = 0; i < n * k / 2; i++)
        p.codes[i] = (uint8_t)random_bits();
    for (int64_t i = 0; i < n * k / BLOCK; i++)
        p.scales[i] = 0.02f + (float)random_bits() * 0x1p-37f;
    for (int64_t i = 0; i < k; i++)
        p.x[i] = (uint16_t)(0x3f00 | (random_bits() & 0x80ff)); /* 0.5 to 2, of either sign */
    return p;
}

static um_tensor place_row(um_device device, um_dtype dtype, int64_t count, const void *host) {
    void *base;
    check(um_memory_allocate(device, count * um_dtype_bytes(dtype), &base));
    if (host)
        check(um_memory_write(device, base, 0, host, count * um_dtype_bytes(dtype), NULL));
    return um_tensor_dense(base, device, dtype, 2, (int64_t[]){1, count});
}

static void place(um_device device, const problem *p, placed_problem *on) {
    on->x = place_row(device, UM_BF16, p->k, p->x);
    on->copies = 0;
    for (int64_t bytes = 0; bytes < ROTATED_BYTES && on->copies < MOST_COPIES;
         bytes += weight_bytes(p)) {
        on->y[on->copies] = place_row(device, UM_BF16, p->n, NULL);
        on->weights[on->copies++] = (um_quantized){
            .size = sizeof(um_quantized),
            .format = UM_NF4,
            .block = BLOCK,
            .ndim = 2,
            .shape = {p->n, p->k},
            .data = place_row(device, UM_U8, p->n * p->k / 2, p->codes),
            .scales = place_row(device, UM_F32, p->n * p->k / BLOCK, p->scales),
        };
    }
}

static void release(const placed_problem *on) {
    check(um_memory_free(on->x.device, on->x.base));
    check(um_memory_free(on->x.device, on->call.workspace));
    for (int i = 0; i < on->copies; i++) {
        check(um_memory_free(on->x.device, on->y[i].base));
        check(um_memory_free(on->x.device, on->weights[i].data.base));
        check(um_memory_free(on->x.device, on->weights[i].scales.base));
    }
}

/* Seconds a call: until the device is done, and until the host has queued it. */
typedef struct {
    double whole, host;
} timing;

static timing time_calls(const placed_problem *on, int calls) {
    double start = now();
    for (int i = 0; i < calls; i++)
        check(um_linear(&on->x, &on->weights[i % on->copies], NULL, &on->y[i % on->copies],
                        &on->call));
    double queued = now();
    check(um_stream_wait(on->x.device, NULL));
    return (timing){(now() - start) / calls, (queued - start) / calls};
}

static int by_whole_time(const void *a, const void *b) {
    double first = ((const timing *)a)->whole, second = ((const timing *)b)->whole;
    return (first > second) - (first < second);
}

static timing median_time(const placed_problem *on) {
    time_calls(on, on->copies);
    double calls = fmin(round_seconds / time_calls(on, on->copies).whole, MOST_CALLS);
    timing rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        rounds[i] = time_calls(on, (int)fmax(calls, on->copies));
    qsort(rounds, ROUNDS, sizeof *rounds, by_whole_time);
    return rounds[ROUNDS / 2];
}

static double exact_row(const problem *p, int64_t row) {
    const float *table = um_format_table(UM_NF4);
    double sum = 0;
    for (int64_t i = row * p->k, k = 0; k < p->k; i++, k++)
        sum += (double)table[p->codes[i / 2] >> (i % 2 ? 0 : 4) & 15] * p->scales[i / BLOCK] *
               widen(p->x[k]);
    return sum;
}

/* Of a sample of the first copy's rows. The other copies must give the same bits. */
static double relative_error(const problem *p, const placed_problem *on) {
    uint16_t *y = allocate(p->n, 2), *other = allocate(p->n, 2);
    for (int i = 0; i < on->copies; i++) {
        check(um_memory_read(on->x.device, on->y[i].base, 0, i ? other : y, p->n * 2, NULL));
        if (i && memcmp(y, other, (size_t)p->n * 2) != 0)
            stop("two copies of the weight gave different answers");
    }
    double error = 0, norm = 0;
    for (int64_t row = p->n - 1; row >= 0; row -= CHECKED_ROW_STEP) {
        double exact = exact_row(p, row);
        error += pow(widen(y[row]) - exact, 2);
        norm += pow(exact, 2);
    }
    free(y);
    free(other);
    return sqrt(error / norm);
}

static void measure(um_device device, const char *kernel, int64_t n, int64_t k) {
    static placed_problem on;
    if (n <= 0 || k <= 0 || k % BLOCK)
        stop("N and K must be positive, and K a multiple of 64");
    problem p = make_problem(n, k);
    place(device, &p, &on);
    on.call = (um_call){.size = sizeof(um_call), .kernel = kernel};
    um_plan plan = {.size = sizeof plan};
    check(um_linear_plan(&on.x, &on.weights[0], NULL, &on.y[0], &on.call, &plan));
    on.call.workspace_bytes = plan.workspace_bytes;
    check(um_memory_allocate(device, plan.workspace_bytes, &on.call.workspace));

    timing time = median_time(&on);
    double error = relative_error(&p, &on);
    printf("%5lld x %-5lld %-10s %9.2f us %7.1f GB/s   host %.2f us   error %.1e\n", (long long)n,
           (long long)k, plan.kernel, time.whole * 1e6,
           (double)weight_bytes(&p) / time.whole * 1e-9, time.host * 1e6, error);
    if (!(error <= bf16_tolerance))
        stop("the answer is wrong");
    release(&on);
    free(p.codes);
    free(p.scales);
    free(p.x);
}

static um_device parse_device(const char *label) {
    size_t length = strcspn(label, ":");
    const char *name;
    for (int32_t backend = 0; (name = um_backend_name(backend)); backend++)
        if (strlen(name) == length && strncmp(name, label, length) == 0)
            return (um_device){backend,
                               label[length] ? (int32_t)strtol(label + length + 1, NULL, 10) : 0};
    stop("a device is cpu, cuda:N, hip:N or opencl:N");
}

int main(int argc, char **argv) {
    static const int64_t shapes[][2] = {{4096, 4096}, {14336, 4096}, {4096, 14336}, {28672, 8192}};
    if (argc != 2 && argc != 3 && argc != 5)
        stop("usage: linear_devices DEVICE [KERNEL|best [N K]]");
    um_device device = parse_device(argv[1]);
    const char *kernel = argc > 2 && strcmp(argv[2], "best") != 0 ? argv[2] : NULL;
    um_device_info info = {.size = sizeof info};
    um_status status = um_device_describe(device, &info);
    if (status == UM_UNAVAILABLE) {
        printf("skipped: %s\n", um_last_error());
        return EXIT_SKIPPED;
    }
    check(status);
    printf("%s: %s, code %s, driver %s\n", argv[1], info.name, info.code, info.driver);
    if (argc == 5)
        measure(device, kernel, strtoll(argv[3], NULL, 10), strtoll(argv[4], NULL, 10));
    for (size_t i = 0; argc != 5 && i < sizeof shapes / sizeof *shapes; i++)
        measure(device, kernel, shapes[i][0], shapes[i][1]);
    return EXIT_SUCCESS;
}
