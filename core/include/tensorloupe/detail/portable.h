#pragma once

// Marks code that is compiled for both the host and the GPU.
#ifdef __CUDACC__
#define TL_PORTABLE __host__ __device__ __forceinline__
#else
#define TL_PORTABLE inline
#endif
