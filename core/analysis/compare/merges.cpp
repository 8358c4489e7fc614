#include "core/analysis/compare/merges.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/analysis/check/tensor_health.h"
#include "core/analysis/compare/difference.h"
#include "core/analysis/compare/gguf_names.h"
#include "core/analysis/pass.h"
#include "core/base/text.h"
#include "core/compute/picking.h"
#include "core/compute/statistics.h"

namespace tensorloupe {
namespace {

// kohya writes every dot as an underscore, and each library has prefixes of its own.
class TargetNames {
 public:
  explicit TargetNames(const TensorFile& base) {
    for (const Weight& weight : weights_of(base)) {
      indices_.emplace(plain(weight.name), weight.index);
      indices_.emplace(plain(without_wrappers(weight.name)), weight.index);
      if (const size_t place = weight.name.find("diffusion_model."); place != std::string_view::npos)
        indices_.emplace(plain(weight.name.substr(weight.name.find('.', place) + 1)), weight.index);
    }
  }

  std::optional<size_t> find(const std::string& target) const {
    constexpr int kMostPrefixes = 4;
    std::vector<std::string> spellings = gguf_name_of(target).names;
    spellings.insert(spellings.begin(), target);
    // Attention's output layer is the first of a list in diffusers' models, but not in its oldest adapters.
    if (target.ends_with("to_out.weight")) spellings.push_back(target.substr(0, target.rfind('.')) + ".0.weight");
    for (const std::string& spelling : spellings) {
      std::string name = plain(spelling);
      for (int dropped = 0; dropped <= kMostPrefixes; ++dropped) {
        if (const auto found = indices_.find(name); found != indices_.end()) return found->second;
        if (name.find('_') == name.rfind('_') || is_digit(name[name.find('_') + 1])) break;
        name.erase(0, name.find('_') + 1);
      }
    }
    return std::nullopt;
  }

 private:
  static std::string plain(std::string_view name) {
    std::string result(name);
    std::ranges::replace(result, '.', '_');
    return result;
  }

  std::unordered_map<std::string, size_t> indices_;
};

double rounding_of(DType dtype) {
  const Encoding& type = info(value_type(dtype)).encoding;
  return std::ldexp(1.0, -std::min<int>(type.mantissa_bits, 20) - 1);
}

// Some of the values, enough to fit a scale to.
class MergeSample {
 public:
  MergeSample(const Tensor& a, const Tensor& b, const Tensor& update, DType stored) : stored_(stored) {
    const std::vector<int64_t> positions = scattered_positions(a.layout.count(), int64_t{1} << 16);
    a_ = values_at(a, positions);
    b_ = values_at(b, positions);
    u_ = values_at(update, positions);
    for (size_t i = 0; i < a_.size(); ++i) {
      if (!std::isfinite(a_[i] + b_[i] + u_[i])) a_[i] = b_[i] = u_[i] = 0;
      uu_ += u_[i] * u_[i];
      ud_ += u_[i] * (b_[i] - a_[i]);
      unmoved_ += b_[i] == a_[i] ? u_[i] * u_[i] : 0;
    }
  }

  bool is_idle() const { return uu_ == 0; }
  double erased(double scale) const { return std::clamp(std::max(1 - ud_ / uu_ / scale, unmoved_ / uu_), 0.0, 1.0); }
  bool would_vanish() const { return misfit(1) == misfit(0) && ud_ == 0; }

  // Rounding takes more from a faint update than chance would, so each likely scale is tried with it. The first that
  // fits as well as any is the one.
  double scale(std::span<const double> likely) const {
    constexpr double kChance = 16;
    constexpr double kSlack = 0.01;
    const double fitted = ud_ / uu_;
    double least = misfit(fitted);
    std::vector<double> misfits;
    misfits.reserve(likely.size());
    for (const double each : likely) least = std::min(least, misfits.emplace_back(misfit(each)));
    const double noise = kChance * least / static_cast<double>(a_.size());
    const auto smallest = std::ranges::min_element(misfits);
    const double best = likely[smallest - misfits.begin()];
    const bool fits = *smallest - least <= noise || std::abs(fitted - best) <= kSlack * std::abs(best);
    return fits ? best : fitted;
  }

 private:
  double misfit(double scale) const {
    double sum = 0;
    for (size_t i = 0; i < a_.size(); ++i) {
      const double due = a_[i] + scale * u_[i];
      sum += std::pow(b_[i] - (is_block_type(stored_) ? due : Element::nearest(stored_, due).value()), 2);
    }
    return sum;
  }

  DType stored_;
  std::vector<double> a_, b_, u_;
  double uu_ = 0;
  double ud_ = 0;
  double unmoved_ = 0;
};

std::string scale_clause(double scale, const Update& update) {
  const auto is = [&](double mistake) { return std::abs(scale / mistake - 1) < 1e-9; };
  const auto rank = static_cast<double>(update.rank);
  if (scale == 1) return "the update once";
  if (scale == 2) return "the update twice";
  if (scale == 0) return "none of the update";
  if (std::abs(scale + 1) < 0.02) return "the update taken away, as if A were the merged one";
  const char* why = is(rank)                  ? ", as if times alpha rather than alpha/r"
                    : is(1 / update.scale)    ? ", as if alpha/r were left out"
                    : is(std::sqrt(rank))     ? ", as if it were an rsLoRA"
                    : is(1 / std::sqrt(rank)) ? ", as if it were no rsLoRA"
                                              : "";
  return fmt("the update {} times{}", short_real(scale, *why == '\0' ? 2 : 3), why);
}

Merge hold_replacement(const LazyTensor& whole, const PairReport& report, TensorCache& cache) {
  const Verdict verdict = explain(PassLoader(cache).load(whole), PassLoader(cache).load(report.b)).verdict;
  if (verdict == Verdict::identical || verdict == Verdict::rounded || verdict == Verdict::quantized)
    return {.scale = 1, .is_all = true, .clause = "the adapter's own tensor"};
  return {.clause = report.pair.a && report.explanation.verdict == Verdict::identical
                        ? "A's tensor rather than the adapter's own"
                        : "other values than the adapter's own tensor"};
}

}  // namespace

AdapterTargets::AdapterTargets(const TensorFile& adapter, const TensorFile& base, const TensorFile& merged)
    : adapter_(Adapter::of(adapter)) {
  if (!adapter_.objection.empty()) fail("the adapter cannot be followed: {}", adapter_.objection);
  const TargetNames names(base);
  for (Update update : adapter_.updates) {
    const std::optional<size_t> index = names.find(update.target);
    if (!index) {
      strays_.push_back(update.target);
      continue;
    }
    const Shape& shape = base.tensors[*index].tensor.layout.shape;
    // GPT-2's layers are stored the other way round, which not every config says.
    const Shape own = update.times(1).layout.shape;
    if (own != shape && own == Shape(shape.rbegin(), shape.rend()) && own.size() == 2)
      update.is_transposed = !update.is_transposed;
    if (element_count(own) != element_count(shape) || update.times(1).layout.shape.front() != shape.front())
      fail("the adapter's update for {} is {}, but that is {}", in_quotes(update.target), shape_text(own),
           shape_text(shape));
    if (!updates_.emplace(*index, update).second)
      fail("the adapter has two updates for {}", in_quotes(base.tensors[*index].name));
  }
  if (updates_.empty()) fail("the adapter is for tensors such as {}, which A lacks", in_quotes(strays_.front()));
  const TargetNames merged_names(merged);
  for (const NamedTensor& named : adapter_.replacements) {
    // PEFT saves a resized embedding as it was before its update.
    const std::optional<size_t> own = names.find(named.name);
    if (own && updates_.contains(*own)) continue;
    const std::optional<size_t> index = merged_names.find(named.name);
    if (index) replacements_.emplace(*index, named.tensor);
    if (!index) strays_.push_back(named.name);
  }
}

std::optional<Merge> AdapterTargets::hold(const TensorFile& base, const PairReport& report, TensorCache& cache) const {
  if (const auto whole = report.pair.b ? replacements_.find(report.pair.b->index) : replacements_.end();
      whole != replacements_.end())
    return hold_replacement(whole->second, report, cache);
  const auto found = report.explanation.sums ? updates_.find(report.pair.a->index) : updates_.end();
  if (found == updates_.end()) return std::nullopt;
  const Update& update = found->second;
  const Shape& shape = base.tensors[found->first].tensor.layout.shape;
  const auto times = [&](double share) {
    const LazyTensor product = update.times(share);
    return report.pair.a->part_of(apply_view(product, View(product.layout.shape).reshape(shape)));
  };
  const auto open = [&](const LazyTensor& tensor) { return PassLoader(cache).load(tensor); };
  const Tensor stored_b = open(report.b);
  const Tensor b = b_arranged_as_a(stored_b, report.explanation.alignment);
  const Tensor once = open(times(1));
  // A wide type may hold what was merged in the base's.
  const DType coarser = is_block_type(stored_b.dtype) || rounding_of(stored_b.dtype) >= rounding_of(report.a.dtype)
                            ? stored_b.dtype
                            : report.a.dtype;
  const MergeSample sample(open(report.a), b, once, stored_b.dtype);
  // It may have been merged in the base's type before it was quantized.
  const auto is_quantized_from = [&](double scale) {
    const LazyTensor due = lazy_difference(times(-scale), report.a);
    return std::ranges::any_of(std::array{due, lazy_dense_copy(due, Order::row_major, value_type(report.a.dtype))},
                               [&](const LazyTensor& each) {
                                 const Verdict rest = explain(open(each), stored_b).residual;
                                 return rest == Verdict::quantized || rest == Verdict::identical;
                               });
  };
  if (sample.is_idle()) return std::nullopt;
  if (report.explanation.sums->differing == 0) {
    const bool vanishes = sample.would_vanish();
    return Merge{.erased = vanishes ? 1.0 : 0.0,
                 .is_all = true,
                 .clause = vanishes ? fmt("none of the update, all of which rounding to {} erases", dtype_name(coarser))
                                    : scale_clause(0, update)};
  }

  const auto rank = static_cast<double>(update.rank);
  Merge merge{sample.scale(std::array{1.0, 0.0, 2.0, rank, 1 / update.scale, std::sqrt(rank), 1 / std::sqrt(rank)})};
  if (is_block_type(stored_b.dtype)) {
    // Quantizing drowns a faint update in the fit, but the order of the values still tells.
    const std::array scales{sample.scale(std::array{1.0, 0.0}) == 0 ? 0.0 : 1.0, 0.0, 1.0, merge.scale};
    const auto* scale = std::ranges::find_if(scales, is_quantized_from);
    merge.is_all = scale != scales.end();
    if (merge.is_all) merge.scale = *scale;
  } else {
    merge.erased = merge.scale == 0 ? 0 : sample.erased(merge.scale);
    const Tensor due = open(lazy_difference(times(-merge.scale), report.a));
    // The factors and their product may each have been rounded too.
    const double slack = 4 * rounding_of(coarser) + 1e-5;
    const double peak = largest_magnitude(compute_statistics(once)) * std::abs(merge.scale);
    merge.is_all = sum_pair(due, b, {1.01 * rounding_of(coarser), slack * peak + (coarser == DType::f16 ? 0x1p-24 : 0)})
                       .beyond_tolerance == 0;
  }
  merge.clause = scale_clause(merge.scale, update) + (merge.is_all ? "" : ", and other changes");
  return merge;
}

}  // namespace tensorloupe
