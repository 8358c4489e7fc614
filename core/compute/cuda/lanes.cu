#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/lane_jobs.h"
#include "core/compute/program_run.h"

namespace tensorloupe::cuda {
namespace {

// A thread's lanes are groups of four neighbours, a block's width apart, so that each access of a warp has no gaps.
constexpr int kGroup = 4;
constexpr uint32_t kGroupPitch = kGroup * kBlockSize;

template <class Stored>
struct alignas(kGroup * sizeof(Stored) < 16 ? kGroup * sizeof(Stored) : 16) Group {
  Stored elements[kGroup];
};

template <class Lane>
__device__ __noinline__ Lane read_one(const ProgramInput& input, uint32_t position) {
  return input.values.at<Lane>(input.offset_at(position));
}

template <class Lane, size_t kCount>
__device__ __forceinline__ void read_groups(const ProgramInput& input, bool is_grouped, uint32_t first, uint32_t count,
                                            std::array<Lane, kCount>& lanes) {
  constexpr int kGroups = kCount / kGroup;
  if (!is_grouped) {
#pragma unroll
    for (int i = 0; i < kGroups * kGroup; ++i)
      lanes[i] = read_one<Lane>(input, min(first + i / kGroup * kGroupPitch + i % kGroup, count - 1));
    return;
  }
  std::array<int64_t, kGroups> offsets;
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    const uint32_t position = first + group * kGroupPitch;
    offsets[group] = input.rank == 1 ? position * input.strides[0] : input.offset_at(position);
  }
  const auto each = [&](const auto& codec) {
    using Stored = typename std::decay_t<decltype(codec)>::Stored;
    std::array<Group<Stored>, kGroups> groups;
#pragma unroll
    for (int group = 0; group < kGroups; ++group)
      groups[group] = *reinterpret_cast<const Group<Stored>*>(input.values.as<Stored>() + offsets[group]);
#pragma unroll
    for (int i = 0; i < kGroups * kGroup; ++i) lanes[i] = codec(groups[i / kGroup].elements[i % kGroup]);
  };
  const DType dtype = input.values.dtype;
  if (input.strides[0] == 0) {
#pragma unroll
    for (int i = 0; i < kGroups * kGroup; ++i)
      lanes[i] = i % kGroup == 0 ? input.values.at<Lane>(offsets[i / kGroup]) : lanes[i - 1];
  } else if (dtype == DType::f32) {
    each(PlainCodec<float, float>());
  } else if (dtype == DType::bf16) {
    each(BrainFloatCodec());
  } else if (dtype == DType::f16) {
    each(HalfCodec());
  } else if (dtype != DType::f64 && dtype != DType::i64) {
    each(TableCodec{input.values.table});
  } else if constexpr (std::is_same_v<Lane, double>) {
    each(PlainCodec<double, double>());
  }
}

// Which of the inputs, and then the output, have their groups aligned and unbroken; and the inputs' element sizes.
struct Grouping {
  uint32_t is_grouped = 0;
  std::array<uint8_t, Program::kMostInputs> prefetched_bytes{};
};

template <class Lane>
constexpr int kLanesPerThread = 64 / sizeof(Lane);

template <class Lane>
__global__ void __launch_bounds__(kBlockSize, 3)
    program_kernel(const __grid_constant__ ProgramRun run, const __grid_constant__ Grouping grouping) {
  constexpr int kCount = kLanesPerThread<Lane>;
  constexpr uint32_t kTile = kCount * kBlockSize;
  const uint32_t start = blockIdx.x * kTile;
  const uint32_t first = start + threadIdx.x * kGroup;
  const uint32_t is_grouped = start + kTile <= run.count ? grouping.is_grouped : 0;
  // The steps wait for one input at a time, so all are sent for at once.
  for (int i = 1; i < run.input_count && is_grouped != 0; ++i) {
    const uint32_t size = grouping.prefetched_bytes[i];
    if (threadIdx.x * 128 < kTile * size)
      asm volatile(
          "prefetch.global.L2 [%0];" ::"l"(run.inputs[i].values.data + uint64_t{start} * size + threadIdx.x * 128));
  }
  std::array<Lane, kCount> value{};
  const auto read = [&](const ProgramInput& input, std::array<Lane, kCount>& lanes) {
    read_groups(input, (is_grouped >> (&input - run.inputs.data()) & 1) != 0, first, run.count, lanes);
  };
  run_steps(run, read, value);
  with_output_type<Lane>(run.out_type, [&](const auto& narrow) {
    using Stored = decltype(narrow(0));
#pragma unroll
    for (int group = 0; group < kCount / kGroup; ++group) {
      const uint32_t position = first + group * kGroupPitch;
      Stored* out = reinterpret_cast<Stored*>(run.out) + position;
      Group<Stored> stored;
#pragma unroll
      for (int i = 0; i < kGroup; ++i) stored.elements[i] = narrow(value[group * kGroup + i]);
      if (is_grouped >> Program::kMostInputs != 0) {
        *reinterpret_cast<Group<Stored>*>(out) = stored;
        continue;
      }
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        if (position + i < run.count) out[i] = stored.elements[i];
      }
    }
  });
}

bool is_aligned(const std::byte* data, DType dtype) {
  return reinterpret_cast<uintptr_t>(data) % std::min(kGroup * element_size(dtype), 16) == 0;
}

bool has_groups(const ProgramInput& input) {
  if (input.rank > 1 && input.sizes[0] % kGroup != 0) return false;
  return input.strides[0] == 0 || (input.strides[0] == 1 && is_aligned(input.values.data, input.values.dtype) &&
                                   std::all_of(input.strides.begin() + 1, input.strides.end(),
                                               [](int64_t stride) { return stride % kGroup == 0; }));
}

template <class Job>
__global__ void lane_kernel(const Job job, int64_t items) {
  const auto read = [](const PlainValues& values, int64_t offset, int /*count*/, double* lane) {
    *lane = values.at<double>(offset);
  };
  for (int64_t item = thread_number(); item < items; item += thread_count()) job.template run<1>(item, read);
}

}  // namespace

void CudaBackend::run(const ProgramRun& run) const {
  Grouping grouping{is_aligned(run.out, run.out_type) ? 1U << Program::kMostInputs : 0};
  for (int i = 0; i < run.input_count; ++i) {
    const ProgramInput& input = run.inputs[i];
    grouping.is_grouped |= has_groups(input) ? 1U << i : 0;
    if (input.rank == 1 && input.strides[0] == 1) grouping.prefetched_bytes[i] = element_size(input.values.dtype);
  }
  const int tile = (run.is_wide ? kLanesPerThread<double> : kLanesPerThread<float>)*kBlockSize;
  launch("evaluate a formula", run.is_wide ? program_kernel<double> : program_kernel<float>, divide_up(run.count, tile),
         run, grouping);
}

void CudaBackend::run(const LaneJob& job) const {
  std::visit(
      [&]<class Job>(const Job& work) {
        launch("fold lines", lane_kernel<Job>, blocks_to_fill_gpu(lane_kernel<Job>, job.items), work, job.items);
      },
      job.work);
}

}  // namespace tensorloupe::cuda
