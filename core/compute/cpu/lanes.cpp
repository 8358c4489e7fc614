#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/simd.h"
#include "core/compute/cpu/vector_clones.h"
#include "core/compute/lane_jobs.h"
#include "core/compute/program_run.h"

namespace tensorloupe::cpu {
namespace {

template <class Lane>
void read_lanes(const PlainValues& values, int64_t offset, int64_t stride, int64_t count, Lane* __restrict lanes) {
  const auto each = [&](const auto& codec) {
    const auto* from = values.as<typename std::decay_t<decltype(codec)>::Stored>() + offset;
    for (int64_t i = 0; i < count; ++i) lanes[i] = static_cast<Lane>(codec(from[i]));
  };
  if (stride == 0) {
    std::fill_n(lanes, count, values.at<Lane>(offset));
  } else if (stride != 1) {
    for (int64_t i = 0; i < count; ++i) lanes[i] = values.at<Lane>(offset + i * stride);
  } else if (values.dtype == DType::f32) {
    each(PlainCodec<float, float>());
  } else if (values.dtype == DType::bf16) {
    each(BrainFloatCodec());
  } else if (values.dtype == DType::f16) {
    int64_t done = 0;
    if constexpr (std::is_same_v<Lane, float>) done = simd::widen_f16(values.as<uint16_t>() + offset, count, lanes);
    if (done < count) each(HalfCodec());
  } else if (values.dtype == DType::f64 || values.dtype == DType::i64) {
    each(PlainCodec<double, double>());
  } else {
    each(TableCodec{values.table});
  }
}

template <class Lane>
struct HostMemory {
  using Lanes = std::array<Lane, 1024 / sizeof(Lane)>;

  explicit HostMemory(const ProgramRun& whole) : run(whole) {}

  void read(int index, Lanes& lanes) const {
    const ProgramInput& input = run.inputs[index];
    const Divisor& line = input.sizes[0];
    for (int64_t done = 0, length = 0; done < count; done += length) {
      const auto position = static_cast<uint32_t>(first + done);
      length = std::min<int64_t>(count - done, (line.into(position) + 1) * line.value - position);
      read_lanes(input.values, input.offset_at(position), input.strides[0], length, lanes.data() + done);
    }
    std::fill(lanes.begin() + count, lanes.end(), 0);
  }
  void save(int slot, const Lanes& lanes) { slots[slot] = lanes; }
  template <class Take>
  void restore(int slot, const Take& take) const {
    for (size_t i = 0; i < slots[slot].size(); ++i) take(i, slots[slot][i]);
  }

  alignas(64) std::array<Lanes, Program::kMostSlots> slots;
  const ProgramRun& run;
  int64_t first = 0;
  int64_t count = 0;
};

template <class Lane>
void run_positions(const ProgramRun& run, int64_t first, int64_t end) {
  alignas(64) typename HostMemory<Lane>::Lanes value{};
  HostMemory<Lane> memory(run);
  for (; first < end; first += std::ssize(value)) {
    const int64_t count = std::min(end - first, std::ssize(value));
    memory.first = first;
    memory.count = count;
    run_steps(run, memory, value);
    with_output_type<Lane>(run.out_type, [&](const auto& narrow) {
      auto* __restrict out = reinterpret_cast<decltype(narrow(0))*>(run.out) + first;
      for (int64_t i = 0; i < count; ++i) out[i] = narrow(value[i]);
    });
  }
}

TL_VECTOR_CLONES void run_some_positions(const ProgramRun& run, int64_t first, int64_t end) {
  run.is_wide ? run_positions<double>(run, first, end) : run_positions<float>(run, first, end);
}

TL_VECTOR_CLONES void run_lane_items(const LaneJob& job, int64_t first, int64_t end) {
  const auto read = [](const PlainValues& values, int64_t offset, int count, double* lanes) {
    read_lanes(values, offset, 1, count, lanes);
  };
  std::visit(
      [&](const auto work) {
        for (int64_t item = first; item < end; ++item) work.template run<kHostLanes>(item, read);
      },
      job.work);
}

}  // namespace

void CpuBackend::run(const ProgramRun& run) const {
  parallel_for(run.count, kGrain / 2, [&](int64_t first, int64_t end) { run_some_positions(run, first, end); });
}

void CpuBackend::run(const LaneJob& job) const {
  parallel_for(job.items, divide_up(kGrain / 2, job.reads_per_item),
               [&](int64_t first, int64_t end) { run_lane_items(job, first, end); });
}

}  // namespace tensorloupe::cpu
