#include "core/compute/program.h"

#include "core/base/progress.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/program_run.h"
#include "core/compute/stretches.h"

namespace tensorloupe {
namespace {

// Reading such an input in the output's order would use little of each cache line.
bool lies_across(const Layout& input) {
  const Layout own = without_repeats(input);
  return own.count() > 1024 && !lie_alike(own, Layout::dense(own.shape));
}

bool is_ready(const Tensor& input, DType as, Device device) {
  return !is_streamed(input.storage) && input.device() == device && PlainValues::reads(input.dtype, as) &&
         !lies_across(input.layout) && Walk::in_index_order(input.layout).rank <= ProgramInput::kMostAxes;
}

Tensor made_ready(const Tensor& input, DType as, Device device) {
  if (is_ready(input, as, device)) return input;
  const Layout own = without_repeats(input.layout);
  Tensor part = box_on(device, input.with_layout(own), Slab::all_of(own.shape));
  const DType dtype = PlainValues::reads(part.dtype, as) ? part.dtype : as;
  if (dtype != part.dtype || lies_across(part.layout)) part = copy_as(dtype, part);
  part.layout = repeated_to(input.layout.shape, part.layout);
  return is_ready(part, as, device) ? part : copy_as(dtype, part);
}

void run_on_piece(const Program& program, std::span<const Tensor> inputs, const Slab& piece, const Tensor& out) {
  ProgramRun run{.step_count = static_cast<int>(program.steps.size()),
                 .input_count = static_cast<int>(inputs.size()),
                 .is_wide = program.is_wide,
                 .out_type = out.dtype,
                 .out = out.storage.data() + out.layout.offset_of(piece.origin) * element_size(out.dtype),
                 .count = static_cast<uint32_t>(element_count(piece.shape))};
  std::ranges::copy(program.steps, run.steps.begin());
  std::vector<Tensor> ready;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = ready.emplace_back(
        made_ready(inputs[i].with_layout(piece.within(inputs[i].layout)), program.reads_as[i], out.device()));
    const Walk walk = Walk::in_index_order(tensor.layout);
    run.inputs.at(i) = {PlainValues(tensor), walk.rank};
    for (int axis = 0; axis < ProgramInput::kMostAxes; ++axis)
      run.inputs[i].sizes[axis] = Divisor(axis < walk.rank ? walk.sizes[axis] : 1);
    std::copy_n(walk.strides.begin(), walk.rank, run.inputs[i].strides.begin());
  }
  backend_for(out.device()).run(run);
}

}  // namespace

void run_program(const Program& program, std::span<const Tensor> inputs, const Tensor& out) {
  const bool is_host = out.device() == Device::cpu;
  bool are_ready = true;
  bool rereads = false;  // Then each piece costs a pass over an input.
  for (size_t i = 0; i < inputs.size(); ++i) {
    are_ready = are_ready && is_ready(inputs[i], program.reads_as[i], out.device());
    rereads = rereads ||
              ((is_streamed(inputs[i].storage) || is_block_type(inputs[i].dtype)) && lies_across(inputs[i].layout));
  }
  // What must first be read or decoded is then still in the core's cache.
  const bool stays_in_cache = is_host && !rereads;
  const int64_t most = stays_in_cache ? cpu::kGrain / 2 : are_ready ? ProgramRun::kMostElements : int64_t{1} << 25;
  const std::vector<Slab> pieces = slabs_of(Layout::dense(out.layout.shape), most, 0);
  if (stays_in_cache && pieces.size() > 1) {
    return cpu::parallel_for(std::ssize(pieces), 1,
                             [&](int64_t piece, int64_t) { run_on_piece(program, inputs, pieces[piece], out); });
  }
  for (const Slab& piece : pieces) {
    const ProgressScope scope(&piece - pieces.data(), 1, std::ssize(pieces));
    report_progress(0, 1);
    run_on_piece(program, inputs, piece, out);
  }
}

}  // namespace tensorloupe
