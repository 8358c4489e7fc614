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

// How a run's memory is best reached.
struct Access {
  uint32_t is_grouped = 0;  // For each input, and then the output: whether its groups are aligned and unbroken.
  uint32_t lead = 0;        // How far ahead a block sends for the inputs of a later one.
  std::array<uint8_t, Program::kMostInputs> prefetched_bytes{};  // For each element.
};

constexpr int kLaneBytes = 64;   // For each thread.
constexpr int kSharedSlots = 3;  // As many as a block may have without asking.
constexpr int kSlotBytes = kLaneBytes * kBlockSize;

template <class Lane>
class ThreadMemory {
 public:
  static constexpr int kCount = kLaneBytes / sizeof(Lane);
  static constexpr int kGroups = kCount / kGroup;
  using Lanes = std::array<Lane, kCount>;

  __device__ ThreadMemory(const ProgramRun& run, uint32_t is_grouped, uint32_t first, Group<Lane>* spare)
      : run_(run), is_grouped_(is_grouped), first_(first), spare_(spare) {}

  __device__ __forceinline__ void read(int index, Lanes& lanes) const {
    const ProgramInput& input = run_.inputs[index];
    if ((is_grouped_ >> index & 1) == 0) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        lanes[i] = read_one<Lane>(input, min(position(i / kGroup) + i % kGroup, run_.count - 1));
    } else if (input.rank == 1 && input.strides[0] == 1) {
      read_groups(input.values, lanes, [start = int64_t{first_}](int group) { return start + group * kGroupPitch; });
    } else {
      std::array<int64_t, kGroups> offsets;
      if (input.rank <= 2) {
#pragma unroll
        for (int group = 0; group < kGroups; ++group) offsets[group] = input.offset_at(position(group), 2);
      } else {
#pragma unroll
        for (int group = 0; group < kGroups; ++group) offsets[group] = input.offset_at(position(group));
      }
      const auto offset_of = [&](int group) { return offsets[group]; };
      input.strides[0] == 0 ? read_repeats(input.values, lanes, offset_of)
                            : read_groups(input.values, lanes, offset_of);
    }
  }

  __device__ __forceinline__ void save(int slot, const Lanes& lanes) const {
    const auto into = [&](Group<Lane>* groups, int pitch) {
#pragma unroll
      for (int i = 0; i < kCount; i += kGroup)
        groups[i / kGroup * pitch] = {{lanes[i], lanes[i + 1], lanes[i + 2], lanes[i + 3]}};
    };
    slot < kSharedSlots ? into(shared_slot(slot), kBlockSize) : into(spare_ + (slot - kSharedSlots) * kGroups, 1);
  }

  template <class Take>
  __device__ __forceinline__ void restore(int slot, const Take& take) const {
    const auto from = [&](const Group<Lane>* groups, int pitch) {
#pragma unroll
      for (int i = 0; i < kCount; i += kGroup) {
        const Group<Lane> group = groups[i / kGroup * pitch];
#pragma unroll
        for (int j = 0; j < kGroup; ++j) take(i + j, group.elements[j]);
      }
    };
    slot < kSharedSlots ? from(shared_slot(slot), kBlockSize) : from(spare_ + (slot - kSharedSlots) * kGroups, 1);
  }

 private:
  __device__ uint32_t position(int group) const { return first_ + group * kGroupPitch; }

  __device__ static Group<Lane>* shared_slot(int slot) {
    extern __shared__ uint4 slots[];
    return reinterpret_cast<Group<Lane>*>(slots) + slot * kGroups * kBlockSize + threadIdx.x;
  }

  template <class Visit>
  __device__ __forceinline__ static void with_codec(const PlainValues& values, const Visit& visit) {
    if (values.dtype == DType::bf16) return visit(BrainFloatCodec());
    if (values.dtype == DType::f32) return visit(PlainCodec<float, float>());
    if (values.dtype == DType::f16) return visit(HalfCodec());
    if constexpr (std::is_same_v<Lane, double>) {
      if (values.dtype == DType::f64 || values.dtype == DType::i64) return visit(PlainCodec<double, double>());
    }
    visit(TableCodec{values.table});
  }

  template <class OffsetOf>
  __device__ __forceinline__ static void read_groups(const PlainValues& values, Lanes& lanes,
                                                     const OffsetOf& offset_of) {
    with_codec(values, [&]<class Codec>(const Codec& codec) {
      using Stored = typename Codec::Stored;
      std::array<Group<Stored>, kGroups> groups;
#pragma unroll
      for (int group = 0; group < kGroups; ++group)
        groups[group] = *reinterpret_cast<const Group<Stored>*>(values.as<Stored>() + offset_of(group));
#pragma unroll
      for (int i = 0; i < kCount; ++i) lanes[i] = codec(groups[i / kGroup].elements[i % kGroup]);
    });
  }

  template <class OffsetOf>
  __device__ __forceinline__ static void read_repeats(const PlainValues& values, Lanes& lanes,
                                                      const OffsetOf& offset_of) {
    with_codec(values, [&]<class Codec>(const Codec& codec) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        lanes[i] = i % kGroup == 0 ? codec(values.as<typename Codec::Stored>()[offset_of(i / kGroup)]) : lanes[i - 1];
    });
  }

  const ProgramRun& run_;
  uint32_t is_grouped_;
  uint32_t first_;
  Group<Lane>* spare_;
};

template <class Lane>
__global__ void __launch_bounds__(kBlockSize, 256 / kLaneBytes)
    program_kernel(const __grid_constant__ ProgramRun run, const __grid_constant__ Access access) {
  constexpr int kCount = ThreadMemory<Lane>::kCount;
  constexpr uint32_t kTile = kCount * kBlockSize;
  const uint32_t start = blockIdx.x * kTile;
  const uint32_t first = start + threadIdx.x * kGroup;
  const uint32_t is_grouped = start + kTile <= run.count ? access.is_grouped : 0;
  // The steps wait for one input at a time, which would leave the memory idle.
  for (int i = 0; i < run.input_count && start + access.lead + kTile <= run.count; ++i) {
    const uint32_t size = access.prefetched_bytes[i];
    if (threadIdx.x * 128 < kTile * size) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(run.inputs[i].values.data + uint64_t{start + access.lead} * size +
                                                    threadIdx.x * 128));
    }
  }
  Group<Lane> spare[(Program::kMostSlots - kSharedSlots) * kCount / kGroup];
  const ThreadMemory<Lane> memory(run, is_grouped, first, spare);
  std::array<Lane, kCount> value{};
  run_steps(run, memory, value);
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
  if (input.rank > 1 && input.sizes[0].value % kGroup != 0) return false;
  return input.strides[0] == 0 || (input.strides[0] == 1 && is_aligned(input.values.data, input.values.dtype) &&
                                   std::all_of(input.strides.begin() + 1, input.strides.end(),
                                               [](int64_t stride) { return stride % kGroup == 0; }));
}

template <class Job>
__global__ void lane_kernel(const Job job, int64_t items) {
  for (int64_t item = thread_number(); item < items; item += thread_count()) job.template run<1>(item, nullptr);
}

static_assert(FoldRowsJob::kGpuLanes == kGroup);

struct AnyLanes {
  __device__ void operator()(const PlainValues& values, int64_t offset, int count, double* lanes) const {
#pragma unroll
    for (int i = 0; i < kGroup; ++i) lanes[i] = i < count ? values.at<double>(offset + i) : 0;
  }
};

// Where every whole run of lanes is an aligned group.
template <class Codec>
struct GroupedLanes : AnyLanes {
  using AnyLanes::operator();
  __device__ void operator()(const PlainValues& values, int64_t offset, std::integral_constant<int, kGroup>,
                             double* lanes) const {
    const auto group =
        *reinterpret_cast<const Group<typename Codec::Stored>*>(values.as<typename Codec::Stored>() + offset);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) lanes[i] = Codec()(group.elements[i]);
  }
};

template <class Read>
__global__ void __launch_bounds__(kBlockSize, 2) fold_kernel(const FoldRowsJob job, int64_t items) {
  for (int64_t item = thread_number(); item < items; item += thread_count()) job.run<kGroup>(item, Read());
}

template <class Job>
auto kernel_for(const Job& /*job*/) {
  return lane_kernel<Job>;
}

auto kernel_for(const FoldRowsJob& job) {
  const DType dtype = job.values.dtype;
  const bool has_groups =
      is_aligned(job.values.data, dtype) && job.inner * job.weave % kGroup == 0 && job.inner * job.length % kGroup == 0;
  return !has_groups            ? fold_kernel<AnyLanes>
         : dtype == DType::f32  ? fold_kernel<GroupedLanes<PlainCodec<float, float>>>
         : dtype == DType::bf16 ? fold_kernel<GroupedLanes<BrainFloatCodec>>
         : dtype == DType::f16  ? fold_kernel<GroupedLanes<HalfCodec>>
                                : fold_kernel<AnyLanes>;
}

}  // namespace

void CudaBackend::run(const ProgramRun& run) const {
  constexpr const char* kAction = "evaluate a formula";
  constexpr int kBytesInFlight = 2 << 20;
  Access access{is_aligned(run.out, run.out_type) ? 1U << Program::kMostInputs : 0};
  int bytes = 0;
  for (int i = 0; i < run.input_count; ++i) {
    const ProgramInput& input = run.inputs[i];
    access.is_grouped |= has_groups(input) ? 1U << i : 0;
    if (input.rank == 1 && input.strides[0] == 1)
      bytes += access.prefetched_bytes[i] = element_size(input.values.dtype);
  }
  const int tile = kSlotBytes / (run.is_wide ? 8 : 4);
  access.lead = kBytesInFlight / std::max(bytes, 1) / tile * tile;
  size_t slots = 0;
  for (const Instruction& step : std::span(run.steps).first(run.step_count))
    slots = std::max<size_t>(slots, step.op == Op::save ? std::min(step.slot + 1, kSharedSlots) : 0);
  const auto kernel = run.is_wide ? program_kernel<double> : program_kernel<float>;
  enqueue(kAction, kernel, {divide_up(run.count, tile), slots * kSlotBytes}, run, access);
  finish(kAction);
}

void CudaBackend::run(const LaneJob& job) const {
  std::visit(
      [&](const auto& work) {
        const auto kernel = kernel_for(work);
        launch("fold lines", kernel, blocks_to_fill_gpu(kernel, job.items), work, job.items);
      },
      job.work);
}

}  // namespace tensorloupe::cuda
