#include "core/features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Register files that the operating system saves, as bits of XCR0. */
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xe6, SAVES_TILES = 0x60000 };
/* Older headers lack these, or spell them differently. */
enum { HAS_BF16 = 1 << 5, HAS_AMX_BF16 = 1 << 22, HAS_AMX_TILE = 1 << 24 };
enum { REQUEST_STATE_PERMISSION = 0x1023, TILE_DATA_STATE = 18 };

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} registers;

static registers cpuid(uint32_t leaf, uint32_t subleaf) {
    registers out = {0};
    __get_cpuid_count(leaf, subleaf, &out.eax, &out.ebx, &out.ecx, &out.edx);
    return out;
}

static uint32_t saved_state(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

/* Linux kills a process that uses the tiles without asking, since they enlarge signal frames. */
static bool may_use_tiles(void) {
    return syscall(SYS_arch_prctl, REQUEST_STATE_PERMISSION, TILE_DATA_STATE) == 0;
}

uint32_t um_cpu_features(void) {
    registers extended = cpuid(7, 0);
    if (!all(cpuid(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !all(extended.ebx, bit_AVX2) || !all(saved_state(), SAVES_YMM))
        return 0;
    if (!all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) ||
        !all(saved_state(), SAVES_ZMM))
        return UM_AVX2;
    const uint32_t avx512 =
        UM_AVX2 | UM_AVX512 | (all(extended.ecx, bit_AVX512VNNI) ? UM_AVX512_VNNI : 0);
    if (extended.eax < 1 || !all(cpuid(7, 1).eax, HAS_BF16))
        return avx512;
    if (!all(extended.edx, HAS_AMX_TILE | HAS_AMX_BF16) || !all(saved_state(), SAVES_TILES) ||
        !may_use_tiles())
        return avx512 | UM_AVX512_BF16;
    return avx512 | UM_AVX512_BF16 | UM_AMX;
}

bool um_cpu_has_fast_bf16_dot(void) {
    static atomic_uint vendor; /* remembered, since a hypervisor makes CPUID slow */
    if (!vendor)
        vendor = cpuid(0, 0).ebx;
    return vendor != signature_INTEL_ebx;
}

#elif defined(__aarch64__)
uint32_t um_cpu_features(void) { return UM_NEON; }
#else
uint32_t um_cpu_features(void) { return 0; }
#endif
