// Quantizing everything again would take minutes. So one pass tests every block for what any quantizer keeps, and only
// the worst blocks and a sample are quantized again.
#include "core/analysis/compare/quantizer_fit.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/analysis/finding.h"
#include "core/base/text.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/element_jobs.h"
#include "core/compute/picking.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

struct Misfit {
  auto operator<=>(const Misfit&) const = default;

  float size;
  int64_t block;
};

struct BlockScan {
  static constexpr size_t kKept = 24;

  void keep_worst() {
    const auto end = worst.begin() + static_cast<int64_t>(std::min(kKept, worst.size()));
    std::ranges::partial_sort(worst, end, std::greater());
    worst.erase(end, worst.end());
  }

  std::vector<Misfit> worst;
  int64_t disordered = 0;
};

BlockScan scan_blocks(const Tensor& original, const Tensor& quantized, const BlockType& type) {
  const int64_t most = quantized.device() == Device::cpu ? int64_t{1} << 16 : int64_t{1} << 25;
  const Shape& shape = quantized.layout.shape;
  const std::vector<Slab> slabs = slabs_of_whole_lines(Layout::dense(shape), quantized.layout.rank() - 1, most);
  BlockScan total;
  for_each_piece(quantized.device(), std::ssize(slabs), [&](int64_t piece, Device device) -> Sequel {
    const Slab& slab = slabs[piece];
    const Tensor before = floats_of(original, slab, device);
    const Tensor after = floats_of(quantized, slab, device);
    const Tensor out = allocate_tensor(device, DType::f32, {after.layout.count() / type.elements});
    run_job(device, {BlockMisfitJob{floats_in(before), floats_in(after), type.elements, !type.has_grid, floats_in(out)},
                     out.layout.count(), type.elements});
    std::vector<float> misfits(out.layout.count());
    download(out, 0, std::as_writable_bytes(std::span(misfits)));
    BlockScan part;
    float least = -1;
    for (int64_t block = 0; block < std::ssize(misfits); ++block) {
      part.disordered += misfits[block] >= BlockMisfitJob::kDisorder ? 1 : 0;
      if (misfits[block] <= least) continue;
      part.worst.push_back({misfits[block], block});
      if (part.worst.size() < 4 * BlockScan::kKept) continue;
      part.keep_worst();
      least = part.worst.back().size;
    }
    return [&, part]() mutable {
      part.keep_worst();
      total.disordered += part.disordered;
      for (const auto& [size, block] : part.worst)
        total.worst.push_back({size, slab.whole_position(block * type.elements, shape) / type.elements});
      total.keep_worst();
    };
  });
  return total;
}

std::vector<float> through_quantizer(DType dtype, std::vector<float> values) {
  const BlockType& type = block_type(dtype);
  const auto limit = static_cast<float>(cpu::largest_value(dtype));
  for (float& value : values) value = std::clamp(value, -limit, limit);
  values.resize(divide_up(std::ssize(values), type.elements) * type.elements);
  std::vector<std::byte> blocks(values.size() / type.elements * type.bytes);
  cpu::quantize(dtype, values, blocks.data());
  cpu::dequantize(dtype, blocks.data(), values);
  return values;
}

// Sums over blocks, each in units of its own size, so that no spike drowns the rest.
struct Errors {
  double squares = 0;
  double along = 0;  // The originals.
  double sum = 0;
};

struct Retrial {
  void merge(const Retrial& other) {
    for (const auto part : {&Retrial::found, &Retrial::due}) {
      (this->*part).squares += (other.*part).squares;
      (this->*part).along += (other.*part).along;
      (this->*part).sum += (other.*part).sum;
    }
    blocks += other.blocks;
    equal += other.equal;
  }
  double excess() const { return found.squares == 0 ? 0 : std::sqrt(found.squares / due.squares); }

  Errors found;
  Errors due;
  int64_t blocks = 0;
  int64_t equal = 0;
  bool has_lost_run = false;
};

// A run that is all one value, where the quantizer gives it several.
bool has_flat_run(std::span<const double> after, std::span<const float> due) {
  constexpr size_t kFlatRun = 32;
  constexpr size_t kManyLevels = 4;
  for (size_t first = 0; first < after.size(); first += kFlatRun) {
    const std::span<const float> levels = due.subspan(first, kFlatRun);
    if (std::ranges::count(after.subspan(first, kFlatRun), after[first]) == kFlatRun &&
        std::set(levels.begin(), levels.end()).size() >= kManyLevels)
      return true;
  }
  return false;
}

// If the originals are quantized too, quantizing them again shows too little. Values like them show what each type
// does.
std::vector<float> errors_of_both(std::span<const float> values, DType first, DType second) {
  std::vector<float> like(values.begin(), values.end());
  for (size_t i = 0; i < like.size(); ++i) like[i] += 0.37F * values[i ^ 1U] - 0.11F * values[i ^ 2U];
  std::vector<float> errors = through_quantizer(second, like);
  const std::vector<float> other = through_quantizer(first, like);
  for (size_t i = 0; i < like.size(); ++i)
    errors[i] = std::copysign(std::hypot(errors[i] - like[i], other[i] - like[i]), errors[i] - like[i]);
  return errors;
}

std::vector<Retrial> retry(const Tensor& original, const Tensor& quantized, std::span<const int64_t> blocks) {
  const int size = block_type(quantized.dtype).elements;
  std::vector<int64_t> positions;
  positions.reserve(blocks.size() * size);
  for (const int64_t block : blocks) {
    for (int i = 0; i < size; ++i) positions.push_back(block * size + i);
  }
  const std::vector<double> wide = values_at(original, positions);
  std::vector<float> before(wide.size());
  std::ranges::transform(wide, before.begin(),
                         [](double value) { return static_cast<float>(std::clamp(value, -1e30, 1e30)); });
  const std::vector<double> after = values_at(quantized, positions);
  const std::vector<float> again = through_quantizer(quantized.dtype, before);
  const std::vector<float> both = is_block_type(original.dtype) && cpu::has_quantizer(original.dtype)
                                      ? errors_of_both(before, original.dtype, quantized.dtype)
                                      : std::vector<float>();
  std::vector<Retrial> retrials(blocks.size(), {.blocks = 1});
  for (size_t block = 0; block < blocks.size(); ++block) {
    const size_t first = block * size;
    double norm = 0;
    for (size_t i = first; i < first + size; ++i) norm += wide[i] * wide[i];
    norm = norm > 0 ? std::sqrt(norm) : 1;
    Retrial& retrial = retrials[block];
    const auto add = [&](Errors& errors, double error, double value) {
      errors.squares += error / norm * (error / norm);
      errors.along += error / norm * (value / norm);
      errors.sum += error / norm;
    };
    retrial.equal =
        std::ranges::equal(std::span(after).subspan(first, size), std::span(again).subspan(first, size)) ? 1 : 0;
    retrial.has_lost_run = has_flat_run(std::span(after).subspan(first, size), std::span(again).subspan(first, size));
    for (size_t i = first; i < first + size; ++i) {
      add(retrial.found, after[i] - wide[i], wide[i]);
      add(retrial.due, both.empty() ? again[i] - wide[i] : both[i], wide[i]);
    }
  }
  return retrials;
}

// How far a quantizer may stray from plain ggml's.
struct Leeway {
  double excess;
  double excess_of_a_block;
  double bias;  // As a share of the error.
};
// Builds of ggml round a few blocks differently.
constexpr Leeway kAnotherBuild{1.6, 1.25, kInfinity};
// An importance matrix buys a smaller error on some inputs with a larger one on the rest.
constexpr Leeway kMildImportance{1.6, 6, 0.1};
constexpr Leeway kSteepImportance{2.5, 20, 0.35};

std::string bias_in(const Retrial& sample, int block_size, double leeway) {
  const auto blocks = static_cast<double>(sample.blocks);
  const double error = std::sqrt(sample.due.squares / blocks);
  const double chance = 8 / std::sqrt(blocks * block_size);
  const double growth = (sample.found.along - sample.due.along) / blocks;
  // Clipping what is unimportant shrinks the values, but nothing makes them grow.
  if (std::abs(growth) > error * ((growth < 0 ? leeway : kMildImportance.bias) + error + chance))
    return fmt("its values are {} times those due", short_real(1 + growth));
  const double shift = (sample.found.sum - sample.due.sum) / blocks / std::sqrt(block_size);
  return std::abs(shift) > error * (kMildImportance.bias + chance)
             ? fmt("its values are too {}", shift > 0 ? "high" : "low")
             : "";
}

bool is_whole_blocks(const Layout& layout, int size) {
  if (layout.rank() == 0 || layout.strides.back() != 1 || layout.shape.back() % size != 0) return false;
  return layout.offset % size == 0 && std::ranges::all_of(std::span(layout.strides).first(layout.rank() - 1),
                                                          [&](int64_t stride) { return stride % size == 0; });
}

}  // namespace

std::optional<QuantizerFit> fit_quantizer(const Tensor& original, const Tensor& quantized) {
  if (!is_block_type(quantized.dtype) || !cpu::has_quantizer(quantized.dtype)) return std::nullopt;
  const BlockType& type = block_type(quantized.dtype);
  const std::vector<int> axes = quantized.layout.axes_in_memory_order();
  const bool is_turned = !is_whole_blocks(quantized.layout, type.elements);
  const Tensor before = is_turned ? original.with_layout(original.layout.permuted(axes)) : original;
  const Tensor after = is_turned ? quantized.with_layout(quantized.layout.permuted(axes)) : quantized;
  if (!is_whole_blocks(after.layout, type.elements)) return std::nullopt;

  const int64_t sampled_values = type.has_grid ? 8192 : 32768;
  Retrial sample;
  for (const Retrial& one :
       retry(before, after, scattered_positions(after.layout.count() / type.elements, sampled_values / type.elements)))
    sample.merge(one);
  QuantizerFit fit{type.dtype, sample.excess(), 10 * sample.equal >= 9 * sample.blocks};
  const std::string excess_text = fmt("its error is {} times what {} gives", short_real(fit.excess, 2), type.name);
  // Nothing but its error can be asked of a type with a grid.
  if (!(fit.excess <= (type.has_grid ? kMildImportance : kSteepImportance).excess)) {
    fit.objection = excess_text;
    return fit;
  }

  const auto place = [&](int64_t block) { return index_text(unravel(block * type.elements, after.layout.shape)); };
  const BlockScan scan = scan_blocks(before, after, type);
  std::vector<int64_t> suspects;
  suspects.reserve(scan.worst.size());
  for (const Misfit& misfit : scan.worst) suspects.push_back(misfit.block);
  if (scan.disordered > 0) {
    fit.objection =
        fmt("values have changed order in {} of {}, as at {}, which {} never does", with_commas(scan.disordered),
            counted(after.layout.count() / type.elements, "block"), place(suspects.front()), type.name);
    return fit;
  }
  const std::vector<Retrial> retrials = retry(before, after, suspects);
  const double usual = sample.due.squares / static_cast<double>(sample.blocks);
  const auto excess_of = [&](const Retrial& one) {
    return one.found.squares == 0
               ? 0
               : std::sqrt(one.found.squares / std::max(one.due.squares, fit.is_reproduced ? usual / 100 : usual));
  };
  // No importance makes a block give up most of its values, or grow by much.
  const auto is_lost = [&](const Retrial& one) {
    const bool is_far = one.has_lost_run || one.found.squares > std::clamp(4 * usual, 0.36, 0.9) ||
                        one.found.along - one.due.along > 0.2 + std::sqrt(usual);
    return is_far && excess_of(one) > kAnotherBuild.excess_of_a_block;
  };
  const auto worst = std::ranges::max_element(
      retrials, {}, [&](const Retrial& one) { return std::pair(is_lost(one), excess_of(one)); });
  const auto objection_with = [&](const Leeway& leeway) {
    if (is_lost(*worst) || excess_of(*worst) > leeway.excess_of_a_block) {
      return fmt("the block at {} has {} times the error that {} gives", place(suspects[worst - retrials.begin()]),
                 short_real(excess_of(*worst), 2), type.name);
    }
    return fit.excess > leeway.excess      ? excess_text
           : is_block_type(original.dtype) ? ""
                                           : bias_in(sample, type.elements, leeway.bias);
  };
  const bool heeds_importance = type.dtype != DType::q8_0;
  fit.objection = objection_with(fit.is_reproduced  ? kAnotherBuild
                                 : heeds_importance ? kSteepImportance
                                                    : kMildImportance);
  if (!fit.is_reproduced) fit.doubt = objection_with(kMildImportance);
  return fit;
}

}  // namespace tensorloupe
