#include "core/analysis/compare/transforms.h"

#include <cmath>

#include "core/analysis/compare/arrangement_text.h"
#include "core/analysis/finding.h"
#include "core/analysis/roles.h"

namespace tensorloupe {
namespace {

struct TransformWords {
  Transform transform;
  std::string_view done;
  std::string_view lacking;
};

constexpr auto kTransforms = std::to_array<TransformWords>({
    {Transform::rotary, "in rotary order", "not in rotary order"},
    {Transform::plus_one, "plus one", "without the added one"},
    {Transform::negative_exponential, "as −exp(A_log)", "not turned into −exp(A_log)"},
    {Transform::transposed, "transposed", "not transposed"},
    {Transform::regrouped, "with q, k and v regrouped", "not regrouped from head by head to q, k and v"},
    {Transform::flattened, "reordered for channels last", "not reordered for channels last"},
});

// Under the same name, a tensor is for the same program.
bool is_ported(const PairReport& report) {
  const PairedBy by = report.pair.by;
  return report.explanation.sums && !report.holds &&
         (by == PairedBy::gguf_name || by == PairedBy::content || by == PairedBy::parts || by == PairedBy::tying);
}

// Whether the values would show it if the transform were lacking.
bool would_show(const PairReport& report, Transform transform) {
  const PairSums& sums = *report.explanation.sums;
  if (transform == Transform::plus_one || transform == Transform::negative_exponential)
    return sums.relative_error() < 0.1;
  if (transform == Transform::transposed && report.a.layout.rank() < 2) return false;
  return !is_constant(sums) && unexplained_share(sums) < 0.5;
}

// A converter turns all such matrices or none.
bool is_layer_matrix(std::string_view name, int rank) {
  return LayerName(name).layer && (rank == 2 || mentions(name, {"experts"}));
}

// Of a convolution: the side that has its kernel's axes last, if they keep their order in the other.
std::optional<int> side_with_kernel_last(const std::vector<int>& axes) {
  const auto rank = static_cast<int>(axes.size());
  const auto are_in_a_row = [](auto places) {
    return std::ranges::adjacent_find(places, [](int x, int y) { return y != x + 1; }) == places.end();
  };
  std::vector<int> back(rank);
  for (int axis = 0; axis < rank; ++axis) back[axes[axis]] = axis;
  if (are_in_a_row(std::span(axes).subspan(2))) return 0;
  return are_in_a_row(std::span(back).subspan(2)) ? std::optional(1) : std::nullopt;
}

bool is_square(const Layout& layout) {
  return layout.rank() >= 2 && layout.shape.back() == layout.shape[layout.rank() - 2];
}

}  // namespace

Transforms::Transforms(const TensorFile& a, const TensorFile& b, std::span<const PairReport> reports)
    : files_{&a, &b}, heads_{HeadCounts::of(a), HeadCounts::of(b)} {
  if ((a.gguf == nullptr) != (b.gguf == nullptr)) {
    gguf_side_ = a.gguf ? 0 : 1;
    const auto& keys = files_.at(*gguf_side_)->metadata;
    if (const auto key = keys.find("general.architecture"); key != keys.end()) architecture_ = printable(key->second);
  }
  for (const PairReport& report : reports) {
    if (is_ported(report) && !gguf_side_ && report.a.layout.rank() == 4 && !report.explanation.alignment.axes.empty() &&
        !channels_first_side_)
      channels_first_side_ = side_with_kernel_last(report.explanation.alignment.axes);
  }
  for (const PairReport& report : reports) {
    if (!is_ported(report) || !channels_first_side_) continue;
    const Shape& shape = (channels_first_side_ == 0 ? report.a : report.b).layout.shape;
    if (shape.size() == 4) channels_.insert(shape.front());
    if (shape.size() >= 2) widths_.insert(shape.front());
  }
  for (const PairReport& report : reports) {
    if (!is_ported(report)) continue;
    for (const TransformWords& words : kTransforms) {
      const bool is_applied = has(report, words.transform);
      if (!may_have(report, words.transform) || !(is_applied || would_show(report, words.transform))) continue;
      Peers& peers = peers_[family_of(report, words.transform)];
      ++(is_applied ? peers.with : peers.without);
      if (words.transform == Transform::transposed && !is_square(report.a.layout) &&
          is_layer_matrix(source_name(report), report.a.layout.rank())) {
        Peers& oblong = oblong_[report.a.layout.rank()];
        ++(is_applied ? oblong.with : oblong.without);
      }
    }
  }
}

std::string Transforms::target() const { return gguf_side_ ? fmt("a {} GGUF", architecture_) : "such a port"; }

const std::string& Transforms::name(const PairReport& report, int side) const {
  return files_.at(side)->tensors[report.pair.side(side)->index].weight_name();
}

bool Transforms::has(const PairReport& report, Transform transform) const {
  const Alignment& alignment = report.explanation.alignment;
  const std::optional<ValueMap>& map = report.explanation.map;
  const bool is_forward = gguf_side_ != 0;
  switch (transform) {
    case Transform::rotary:
      return alignment.heads > 0 && (!gguf_side_ || alignment.b_interleaves == is_forward ||
                                     report.a.layout.shape.front() == 4 * alignment.heads);
    case Transform::plus_one:
      return map && map->kind == ValueMap::Kind::plus_one && map->gives_b == is_forward;
    case Transform::negative_exponential:
      return map && map->kind == ValueMap::Kind::negative_exponential && map->gives_b == is_forward;
    case Transform::transposed:
      return !alignment.axes.empty();
    case Transform::flattened:
      return !alignment.order.empty() && undoing_view(alignment, report.a.layout.shape);
    default:
      return !alignment.order.empty() && alignment.heads == 0 && alignment.axis == 0 &&
             4 * alignment.moved() > std::ssize(alignment.order) &&
             (architecture_ == "qwen3next" || architecture_ == "falcon" ||
              undoing_view(alignment, report.a.layout.shape));
  }
}

// Whether any converter does it to such a tensor.
bool Transforms::may_have(const PairReport& report, Transform transform) const {
  const auto either_is = [&](AttentionRole role) {
    return attention_role(name(report, 0)) == role || attention_role(name(report, 1)) == role;
  };
  switch (transform) {
    case Transform::rotary:
      return either_is(AttentionRole::query) || either_is(AttentionRole::key);
    case Transform::plus_one:
      return gguf_side_ && is_named_norm(name(report, *gguf_side_));
    case Transform::negative_exponential:
      return gguf_side_.has_value();
    case Transform::transposed:
      return true;
    case Transform::flattened:
      return follows_flatten(report);
    default:
      return gguf_side_ && attention_role(name(report, *gguf_side_)) == AttentionRole::fused;
  }
}

// A dense layer whose inputs are no layer's outputs, but a convolution's channels times a square.
bool Transforms::follows_flatten(const PairReport& report) const {
  if (!channels_first_side_ || report.a.layout.rank() != 2) return false;
  const int64_t inputs = (channels_first_side_ == 0 ? report.a : report.b).layout.shape.back();
  return !widths_.contains(inputs) && std::ranges::any_of(channels_, [&](int64_t channels) {
    const int64_t side = channels == 0 ? 0 : std::llround(std::sqrt(inputs / channels));
    return side > 1 && side * side * channels == inputs;
  });
}

// Queries and keys must be in the same order, or their products are wrong.
Transforms::Family Transforms::family_of(const PairReport& report, Transform transform) const {
  const std::string role = RoleName(source_name(report)).role;
  return {transform, transform == Transform::rotary ? role.substr(0, role.find('*'))
                                                    : role + RoleName(name(report, gguf_side_.value_or(1))).role};
}

std::optional<bool> Transforms::peers_have(const PairReport& report, Transform transform) const {
  if (transform == Transform::transposed && is_square(report.a.layout) &&
      is_layer_matrix(source_name(report), report.a.layout.rank())) {
    const auto oblong = oblong_.find(report.a.layout.rank());
    if (oblong != oblong_.end() && (oblong->second.with == 0 || oblong->second.without == 0))
      return oblong->second.with > 0;
  }
  const auto peers = peers_.find(family_of(report, transform));
  return peers == peers_.end() ? std::nullopt : std::optional(peers->second.with >= peers->second.without);
}

Transforms::Account Transforms::wrong_heads(const PairReport& report) const {
  const int64_t found = report.explanation.alignment.heads;
  for (const int side : {1, 0}) {
    const std::optional<int64_t> stated = heads_.at(side).for_tensor(name(report, side));
    if (found == 0 || !stated || stated == found) continue;
    const std::string fault = fmt("permuted for {}, but {}'s {} gives {}", counted(found, "head"), "AB"[side],
                                  heads_.at(side).source, *stated);
    return {fault, fmt("The rows are {}.", fault)};
  }
  return {};
}

Transforms::Account Transforms::fault_in(const PairReport& report, Transform transform, bool is_by_rule) const {
  const TransformWords& words = kTransforms.at(static_cast<size_t>(transform));
  const bool is_applied = has(report, transform);
  const std::string_view state = is_applied ? words.done : words.lacking;
  const std::string fault = !is_by_rule  ? fmt("{}, unlike the others", state)
                            : is_applied ? fmt("{}, which {} must not be", state, target())
                            : transform == Transform::rotary && gguf_side_
                                ? fmt("in Hugging Face's order, but {} needs them permuted", target())
                                : fmt("{}, as {} would need", state, target());
  return {fault, fmt("The {} are {}.", transform == Transform::rotary ? "rows" : "values", fault)};
}

Transforms::Account Transforms::account_for(const PairReport& report) const {
  if (!report.explanation.sums) return {};
  if (Account wrong = wrong_heads(report); !wrong.fault.empty()) return wrong;
  const Alignment& alignment = report.explanation.alignment;
  std::vector<std::string> needed;
  bool is_assumed = false;
  bool order_is_needed = false;
  bool map_is_needed = false;
  for (const auto& [transform, done, lacking] : kTransforms) {
    if (!is_ported(report) || !may_have(report, transform)) continue;
    const bool is_applied = has(report, transform);
    const std::optional<bool> rule =
        transform == Transform::flattened ? true
        : gguf_side_ ? gguf_needs(architecture_, transform, source_name(report), report.a.layout.rank())
                     : port_needs(transform, name(report, 0), name(report, 1), report.a.layout.rank());
    const bool is_needed = rule ? *rule : peers_have(report, transform).value_or(false);
    if (is_applied != is_needed && (is_applied || would_show(report, transform)))
      return fault_in(report, transform, rule.has_value());
    if (!is_applied) continue;
    needed.emplace_back(done);
    is_assumed = is_assumed || (!rule && !is_known_architecture(architecture_));
    order_is_needed = order_is_needed || transform == Transform::rotary || transform >= Transform::regrouped;
    map_is_needed = map_is_needed || transform == Transform::plus_one || transform == Transform::negative_exponential;
  }
  const bool is_merely_reshaped = is_ported(report) && alignment.reshape == Alignment::Reshaping::plain;
  const bool views_are_needed =
      is_merely_reshaped || (is_ported(report) && !alignment.axes.empty() && alignment.flips.empty());
  if (views_are_needed && alignment.axes.size() >= 4 && !gguf_side_ && !side_with_kernel_last(alignment.axes))
    return {.fault = "transposed so that the kernel's own axes change places",
            .warning = "The kernel's own axes have changed places."};
  if (alignment.mislabelled || (alignment.views && !views_are_needed) || (!alignment.order.empty() && !order_is_needed))
    return {.fault = arrangement_text(alignment, report.a.layout.shape)};
  if (report.explanation.map && !map_is_needed) return {.fault = report.explanation.map->text()};
  if (is_merely_reshaped) needed.emplace_back("reshaped");
  if (needed.empty()) return {};
  const std::string why = !is_assumed ? fmt("as {} needs", target()) : "which B's program is taken to need";
  return {.needed = fmt("{}{}", and_list(needed), is_merely_reshaped && needed.size() == 1 ? "" : ", " + why),
          .is_assumed = is_assumed};
}

}  // namespace tensorloupe
