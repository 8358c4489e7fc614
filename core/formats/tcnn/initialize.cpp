#include "core/formats/tcnn/initialize.h"

#include <algorithm>
#include <array>
#include <random>

#include "core/base/text.h"
#include "core/formats/tcnn/encodings.h"
#include "core/formats/tcnn/trainer.h"
#include "core/store/edits.h"

namespace tensorloupe::tcnn {
namespace {

Pcg32 trainer_generator(uint32_t seed) {
  std::seed_seq sequence{seed};
  std::array<uint32_t, 2> words{};  // How many are asked for changes the first.
  sequence.generate(words.begin(), words.end());
  return Pcg32(words.front());
}

// Draws go in row-major order, however the tensor lies in memory by now.
View flat_view(const Shape& shape) { return View(shape).reshape({element_count(shape)}); }

// A GPU thread fills four elements that lie a quarter of the grid apart, from four draws in a row. So along each
// quarter, the elements take every fourth draw.
LazyTensor with_fresh_level(LazyTensor tensor, const Part& level, Pcg32 grid_start) {
  constexpr float kBound = 1e-4F;
  const int64_t quarter = round_up(divide_up(level.grid_size, 4), 128);
  const int64_t end = level.grid_offset + tensor.layout.count();
  for (int64_t first = level.grid_offset; first < end;) {
    const int64_t count = std::min(end, (first / quarter + 1) * quarter) - first;
    FillRule rule{FillRule::Form::grid, info(tensor.dtype).encoding, grid_start, -kBound, 2 * kBound};
    rule.start.advance(static_cast<uint64_t>(4 * (first % quarter) + first / quarter));
    tensor = filled(tensor, flat_view(level.shape).slice(0, first - level.grid_offset, count), rule);
    first += count;
  }
  return tensor;
}

}  // namespace

bool has_layers(const TensorFile& file) { return file.trainer && !file.trainer->network.parts.empty(); }

std::vector<TensorEdit> trainer_initialization(const TensorFile& file, uint64_t seed) {
  if (!has_layers(file))
    fail("initializing as Trainer does needs a tiny-cuda-nn file that is cut into layers by its config");
  if (seed > UINT32_MAX) fail("Trainer's seed has 32 bits, so it cannot be {}", seed);
  Pcg32 generator = trainer_generator(static_cast<uint32_t>(seed));
  std::vector<TensorEdit> edits;
  for (const Part& part : file.trainer->network.parts) {
    const auto named = std::ranges::find(file.tensors, part.name, &NamedTensor::name);
    if (named == file.tensors.end() || named->tensor.layout.shape != part.shape)
      fail("{} no longer has the shape {} that the config gives it", part.name, shape_text(part.shape));
    const auto index = static_cast<size_t>(named - file.tensors.begin());
    if (part.grid_size == 0) {
      const FillRule rule = plan_fill({part.initializer}, named->tensor.dtype, part.shape, generator);
      edits.push_back(
          {index, [rule](const LazyTensor& tensor) { return filled(tensor, flat_view(tensor.layout.shape), rule); }});
      continue;
    }
    edits.push_back(
        {index, [part, generator](const LazyTensor& tensor) { return with_fresh_level(tensor, part, generator); }});
    if (part.grid_offset + element_count(part.shape) == part.grid_size)
      generator.advance(static_cast<uint64_t>(part.grid_size));
  }
  return edits;
}

std::string stale_state_note(const TensorFile& file) {
  const bool has_state = std::ranges::any_of(file.tensors, &NamedTensor::is_auxiliary);
  return has_state ? "only the parameters are new, and any EMA or averaged copy of them once saved; the rest of the "
                     "training state is as it was"
                   : "";
}

}  // namespace tensorloupe::tcnn
