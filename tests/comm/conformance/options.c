/* Runs every call of unmoat/comm.h against a plain reference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios.h"

static const char usage[] =
    "  --ranks N             2 unless given\n"
    "  --threads             ranks are threads (the default)\n"
    "  --processes           ranks are forked processes\n"
    "  --mpiexec             this is one rank, which starts by MPI\n"
    "  --launched            this is one rank, which starts by its launcher's variables\n"
    "  --device D            cpu, cuda:0 for all ranks, or cuda for a device each\n"
    "  --cpu-engine E        auto, shared_memory or mpi\n"
    "  --device-engine E     auto, channels, nccl or staged\n"
    "  --size small|full\n"
    "  --largest BYTES       of a tensor; 4 MiB if small, and 32 MiB if full\n"
    "  --filter TEXT         only the scenarios whose names have this\n"
    "  --timeout SECONDS\n"
    "  --seed N\n";

static bool parse_device(const char *text, um_device *device) {
    const size_t length = strcspn(text, ":");
    for (int32_t backend = 0; um_backend_name(backend); backend++) {
        if (strlen(um_backend_name(backend)) != length ||
            strncmp(text, um_backend_name(backend), length) != 0)
            continue;
        *device = (um_device){backend, backend == UM_CPU ? 0 : -1};
        if (text[length])
            device->index = (int32_t)strtol(text + length + 1, NULL, 10);
        return true;
    }
    return false;
}

static bool parse_engine(const char *text, int32_t *engine) {
    for (*engine = 0; um_engine_name(*engine); ++*engine)
        if (!strcmp(text, um_engine_name(*engine)))
            return true;
    return false;
}

static bool parse_start(const char *name, start_kind *start) {
    static const char *const names[] = {"--threads", "--processes", "--mpiexec", "--launched"};
    for (int i = 0; i < UM_COUNT(names); i++)
        if (!strcmp(name, names[i])) {
            *start = (start_kind)i;
            return true;
        }
    return false;
}

static bool parse_value(const char *name, const char *value, test_options *options) {
    if (!strcmp(name, "--device"))
        return parse_device(value, &options->device);
    if (!strcmp(name, "--cpu-engine"))
        return parse_engine(value, &options->cpu_engine);
    if (!strcmp(name, "--device-engine"))
        return parse_engine(value, &options->device_engine);
    if (!strcmp(name, "--size"))
        return (options->is_full = !strcmp(value, "full")) || !strcmp(value, "small");
    if (!strcmp(name, "--ranks"))
        options->ranks = (int32_t)strtol(value, NULL, 10);
    else if (!strcmp(name, "--largest"))
        options->largest_bytes = strtoll(value, NULL, 10);
    else if (!strcmp(name, "--filter"))
        options->filter = value;
    else if (!strcmp(name, "--timeout"))
        options->timeout_seconds = strtod(value, NULL);
    else if (!strcmp(name, "--seed"))
        options->seed = strtoull(value, NULL, 10);
    else
        return false;
    return true;
}

static bool parse(int argc, char **argv, test_options *options) {
    for (int i = 1; i < argc; i++) {
        if (parse_start(argv[i], &options->start))
            continue;
        if (i + 1 == argc || !parse_value(argv[i], argv[i + 1], options))
            return false;
        i++;
    }
    if (!options->largest_bytes)
        options->largest_bytes = options->is_full ? 32 << 20 : 4 << 20;
    return options->ranks >= 1 && options->ranks <= MOST_RANKS && options->largest_bytes >= 4096 &&
           !(is_launched(options) && options->device.index < 0);
}

int comm_conformance_main(int argc, char **argv, const simulator_hooks *simulator) {
    static test_options options = {.ranks = 2, .timeout_seconds = 60, .filter = ""};
    options.simulator = simulator;
    if (!parse(argc, argv, &options)) {
        fprintf(stderr, "Usage: %s\n%s", argv[0], usage);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* Streams that share a hardware queue run in turn, and their kernels could never meet. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    return start_ranks(&options, run_scenarios);
}
