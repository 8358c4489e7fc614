#pragma once

// For a function whose plain loops the compiler turns into vector code. It is compiled for each instruction set, with
// all that it calls.
#ifdef __clang__  // It cannot do both, and only lints and fuzzes.
#define TL_VECTOR_CLONES
#else
#define TL_VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#endif
