#include <algorithm>

#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/reduction.h"

namespace tensorloupe::cuda {
namespace {

// The threads that share one cell: `along` the inner axis times `across` it. Both are powers of two.
struct Team {
  __host__ __device__ int size() const { return along * across; }

  int along = 1;
  int across = 1;
};

Team choose_team(const Reduction& reduction) {
  const int64_t length = reduction.inner.bins.largest_size();
  const int64_t lines = reduction.outer.bins.largest_size();
  const int64_t cells = reduction.inner.bins.cells * reduction.outer.bins.cells;
  Team team;
  // Neighbouring cells share a warp, so a few threads per cell already read whole sectors.
  while (team.along < kWarpSize && team.along * 4 < length) team.along *= 2;
  // With few cells, larger teams keep the GPU busy.
  constexpr int64_t kEnoughThreads = 1 << 18;
  while (team.size() < kBlockSize && cells * team.size() < kEnoughThreads) {
    if (team.along * 2 <= length) {
      team.along *= 2;
    } else if (team.across * 2 <= lines) {
      team.across *= 2;
    } else {
      break;
    }
  }
  return team;
}

template <class Codec, bool kWithSum>
__global__ void summarize_kernel(Codec codec, const typename Codec::Stored* __restrict__ data,
                                 const Reduction reduction, Team team) {
  const Reduction::Axis& outer = reduction.outer;
  const Reduction::Axis& inner = reduction.inner;
  const int member = static_cast<int>(threadIdx.x) % team.size();
  const int64_t cell_number = thread_number() / team.size();
  const int64_t outer_cell = cell_number / inner.bins.cells;
  const int64_t inner_cell = cell_number - outer_cell * inner.bins.cells;
  // Past the last cell both edges are the axis's end, so those threads read nothing.
  const int64_t first_line = outer.bins.edge(outer_cell);
  const int64_t end_line = outer.bins.edge(outer_cell + 1);
  const int64_t first = inner.bins.edge(inner_cell);
  const int64_t end = inner.bins.edge(inner_cell + 1);

  using State = Cell<typename Codec::Value>;
  State cell;
  const int64_t my_first_line = first_line + member / team.along;
  for (int64_t position = first + member % team.along; position < end; position += team.along) {
    const int64_t column = inner.walk.offset_at(position);
    if (outer.walk.rank == 1) {
      // Unrolled, so that several loads are in flight.
      const int64_t step = outer.walk.strides[0] * team.across;
      int64_t element = column + outer.walk.offset + my_first_line * outer.walk.strides[0];
#pragma unroll 4
      for (int64_t line = my_first_line; line < end_line; line += team.across, element += step) {
        cell.template add<kWithSum>(value_at(codec, data, element), reduction.summary);
      }
    } else {
      for (int64_t line = my_first_line; line < end_line; line += team.across) {
        cell.template add<kWithSum>(value_at(codec, data, column + outer.walk.offset_at(line)), reduction.summary);
      }
    }
  }
  reduce_groups(cell, team.size(), [](State& ours, const State& theirs) { ours.merge(theirs); });
  if (member == 0 && outer_cell < outer.bins.cells) {
    reduction.cells(outer_cell, inner_cell) = cell.result(reduction.summary, (end - first) * (end_line - first_line));
  }
}

__global__ void shade_kernel(const double* cells, int64_t count, const ColorScale scale, Shade* shades) {
  if (thread_number() < count) shades[thread_number()] = scale.shade(cells[thread_number()]);
}

__global__ void shade_surface_kernel(const double* cells, int64_t count, int columns, const ColorScale scale,
                                     cudaSurfaceObject_t surface) {
  if (thread_number() >= count) return;
  const auto i = static_cast<int>(thread_number());
  surf2Dwrite(scale.shade(cells[i]), surface, i % columns * static_cast<int>(sizeof(Shade)), i / columns);
}

class Surface {
 public:
  explicit Surface(cudaArray_t array) {
    cudaResourceDesc description{};
    description.resType = cudaResourceTypeArray;
    description.res.array.array = array;
    check(cudaCreateSurfaceObject(&handle_, &description), "open the texture as a surface");
  }
  Surface(const Surface&) = delete;
  Surface& operator=(const Surface&) = delete;
  ~Surface() { warn(cudaDestroySurfaceObject(handle_), "close a surface"); }

  cudaSurfaceObject_t get() const { return handle_; }

 private:
  cudaSurfaceObject_t handle_ = 0;
};

const double* values_of(const Tensor& cells) { return reinterpret_cast<const double*>(cells.storage.data()); }

}  // namespace

void CudaBackend::summarize(const Tensor& tensor, const Reduction& reduction) const {
  if (summarize_in_bands(tensor, reduction)) return;
  const Team team = choose_team(reduction);
  const int64_t blocks = divide_up(reduction.inner.bins.cells * reduction.outer.bins.cells * team.size(), kBlockSize);
  visit_codec(tensor.dtype, device_byte_tables(), [&]<class Codec>(Codec codec) {
    launch("summarize", reduction.needs_sum() ? summarize_kernel<Codec, true> : summarize_kernel<Codec, false>, blocks,
           codec, stored_data<Codec>(tensor), reduction, team);
  });
}

void CudaBackend::shade(const Tensor& cells, const ColorScale& scale, std::span<Shade> shades) const {
  const Scratch scratch(shades.size_bytes());
  const int64_t count = cells.layout.count();
  launch("colour the heatmap", shade_kernel, divide_up(count, kBlockSize), values_of(cells), count, scale,
         scratch.as<Shade>());
  scratch.download(shades.data());
}

void shade_into_array(const Tensor& cells, const ColorScale& scale, cudaArray_t array) {
  const Surface surface(array);
  const int64_t count = cells.layout.count();
  launch("colour the heatmap", shade_surface_kernel, divide_up(count, kBlockSize), values_of(cells), count,
         static_cast<int>(cells.layout.shape[1]), scale, surface.get());
}

}  // namespace tensorloupe::cuda
