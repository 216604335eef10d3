/* Stands in for the compiler's header, so that the AVX-512 and AMX files run on any x86-64.
 * SIMDe has most of the intrinsics; the rest follow the pseudocode of Intel's guide. */
#ifndef UM_TESTS_EMULATED_IMMINTRIN_H
#define UM_TESTS_EMULATED_IMMINTRIN_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#include <simde/x86/avx512.h>

#include "extras.h"

/* Later versions of SIMDe define some of these themselves. */
#undef _mm512_cvtepi32_epi16
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtne2ps_pbh
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_i32gather_ps
#undef _mm512_maskz_loadu_epi16
#undef _mm512_reduce_add_ps
#undef _mm512_reduce_max_epi32

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define _mm512_cvtepi32_epi16(v) emulated_narrow_to_16(v)
#define _mm512_cvtepi32_epi8(v) emulated_narrow_to_8(v)
#define _mm512_cvtepu16_epi32(v) emulated_widen_16(v)
#define _mm512_cvtepu8_epi32(v) emulated_widen_8(v)
#define _mm512_cvtne2ps_pbh(high, low) emulated_to_bf16(high, low)
#define _mm512_cvtph_ps(v) emulated_from_f16(v)
#define _mm512_cvtps_ph(v, rounding) emulated_to_f16(v)
#define _mm512_i32gather_ps(indices, base, scale) emulated_gather(indices, base, scale)
#define _mm512_maskz_loadu_epi16(mask, from) emulated_load_masked(mask, from)
#define _mm512_reduce_add_ps(v) emulated_sum(v)
#define _mm512_reduce_max_epi32(v) emulated_largest(v)

#define _tile_loadconfig emulated_tile_configure
#define _tile_release emulated_tile_release
#define _tile_zero emulated_tile_zero
#define _tile_loadd emulated_tile_load
#define _tile_stream_loadd emulated_tile_load
#define _tile_stored emulated_tile_store
#define _tile_dpbf16ps emulated_tile_multiply
/* NOLINTEND(bugprone-reserved-identifier) */

#include "tiles.h"

#endif
