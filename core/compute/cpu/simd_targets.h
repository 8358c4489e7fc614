#pragma once

// Before Highway's headers. The variants left out gain nothing here over the ones below them, and each costs a
// compilation.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
