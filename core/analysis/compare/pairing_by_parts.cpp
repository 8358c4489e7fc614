// A few members of each lone role are sought inside the other model's larger tensors, and the rest follow them.
#include <algorithm>
#include <numeric>

#include "core/analysis/compare/pairer.h"
#include "core/analysis/compare/signature.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

// Where a part lies in a whole: each of `groups` equal stretches of an axis has `length` of its indices.
struct Cut {
  View view(const Shape& whole, std::optional<int64_t> expert) const {
    View result = before_cutting(whole, expert);
    if (length == 0) return result;
    Shape shape = result.shape();
    if (groups == 1) return result.slice(axis, offset, length);
    if (length == 1) return result.slice(axis, offset, groups, shape[axis] / groups);
    Shape grouped = shape;
    grouped[axis] /= groups;
    grouped.insert(grouped.begin() + axis, groups);
    shape[axis] = groups * length;
    return result.reshape(grouped).slice(axis + 1, offset, length).reshape(shape);
  }

  View before_cutting(const Shape& whole, std::optional<int64_t> expert) const {
    View result(whole);
    if (is_by_expert) result.select(0, expert.value_or(0));
    if (stacks > 0) result.reshape({stacks, -1, whole.back()});
    return result;
  }

  auto operator<=>(const Cut&) const = default;

  bool is_by_expert = false;
  int64_t stacks = 0;  // If set, a matrix is first read as so many.
  int axis = 0;
  int64_t groups = 1;
  int64_t offset = 0;
  int64_t length = 0;  // 0 takes all.
};

// The first and the last index of an axis, which every regular order that converters use leaves in place. Of short
// lines, more.
std::vector<int64_t> telling_indices(const Shape& shape, int axis) {
  constexpr int64_t kEnoughValues = 16;
  if (element_count(shape) / shape[axis] >= kEnoughValues) return {0, shape[axis] - 1};
  return scattered_positions(shape[axis], 4 * kEnoughValues);
}

std::vector<double> lines_of(const Tensor& tensor, int axis, std::span<const int64_t> indices) {
  const Shape& shape = tensor.layout.shape;
  const int64_t inner = Layout::dense(shape).strides[axis];
  const std::vector<int64_t> places = scattered_positions(tensor.layout.count() / shape[axis], 32);
  std::vector<int64_t> positions;
  positions.reserve(indices.size() * places.size());
  for (const int64_t index : indices) {
    for (const int64_t place : places)
      positions.push_back((place / inner * shape[axis] + index) * inner + place % inner);
  }
  return values_at(tensor, positions);
}

std::vector<Cut> cuts_along(Cut cut, int64_t whole, int64_t part) {
  constexpr int64_t kMostOffsets = 64;
  if (whole == part) return {cut};
  std::vector<Cut> cuts;
  const int64_t common = std::gcd(whole, part);
  for (cut.groups = 1; cut.groups <= common; ++cut.groups) {
    if (common % cut.groups != 0) continue;
    cut.length = part / cut.groups;
    const int64_t step = common / cut.groups;
    for (cut.offset = 0; cut.offset + cut.length <= whole / cut.groups && cut.offset < kMostOffsets * step;
         cut.offset += step)
      cuts.push_back(cut);
  }
  return cuts;
}

using Ranked = std::vector<std::pair<double, Cut>>;

void rank_cuts(const Tensor& whole, const Tensor& part, Cut start, Ranked& ranked) {
  const Shape& ours = whole.layout.shape;
  const Shape& theirs = part.layout.shape;
  const auto unequal = std::ranges::mismatch(ours, theirs).in1;
  start.axis = unequal == ours.end() ? 0 : static_cast<int>(unequal - ours.begin());
  const int axis = start.axis;
  if (ours[axis] < theirs[axis] ||
      !std::ranges::equal(std::span(ours).subspan(axis + 1), std::span(theirs).subspan(axis + 1)))
    return;
  const std::vector<int64_t> indices = telling_indices(theirs, axis);
  const std::vector<double> sought = lines_of(part, axis, indices);
  const Sample sample(sought);
  for (const Cut& cut : cuts_along(start, ours[axis], theirs[axis])) {
    std::vector<int64_t> there = indices;
    for (int64_t& index : there)
      index =
          cut.length == 0 ? index : index / cut.length * (ours[axis] / cut.groups) + cut.offset + index % cut.length;
    const std::vector<double> found = lines_of(whole, axis, there);
    const double likeness = found == sought ? 1 : sample.likeness(Sample(found));
    if (likeness > kLeastLikeness) ranked.emplace_back(likeness, cut);
  }
}

Ranked likely_cuts(const Tensor& whole, const Tensor& part, std::optional<int64_t> expert) {
  const Shape& shape = whole.layout.shape;
  const int rank = part.layout.rank();
  Cut start;
  if (whole.layout.rank() == rank + 1 && expert && *expert < shape.front()) {
    start.is_by_expert = true;
  } else if (whole.layout.rank() == 2 && rank == 3 && shape.front() % part.layout.shape.front() == 0) {
    start.stacks = part.layout.shape.front();
  } else if (whole.layout.rank() != rank || whole.layout.count() <= part.layout.count()) {
    return {};
  }
  const std::vector<Layout> chain = start.before_cutting(shape, expert).resolve(whole.layout);
  if (chain.size() > 1) return {};
  Ranked ranked;
  rank_cuts(whole.with_layout(chain.front()), part, start, ranked);
  if (rank >= 2) {
    const View turned = View(part.layout.shape).swap_axes(rank - 2, rank - 1);
    rank_cuts(whole.with_layout(chain.front()), part.with_layout(turned.resolve(part.layout).front()), start, ranked);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  return ranked;
}

struct Place {
  auto operator<=>(const Place&) const = default;

  std::string whole_role;
  Cut cut;
};

class PartPairer {
 public:
  PartPairer(Pairer& pairer, TensorCache& cache, int side)
      : pairer_(pairer), cache_(cache), side_(side), parts_(by_role(pairer.lone(side))) {
    for (const Weight& weight : pairer.lone(1 - side)) {
      const RoleName name(weight.name);
      if (work_for(pairer.tensor(1 - side, weight.index)) > 0)
        wholes_[{name.layer, name.expert}].emplace(name.role, weight.index);
    }
  }

  void run() {
    std::map<std::string, Place> places;
    for (const auto& [role, members] : parts_) {
      if (std::optional<Place> place = place_of(members)) places.emplace(role, std::move(*place));
    }
    follow_names(places);
    for (const auto& [role, place] : places) {
      for (const RoleMember& member : parts_.at(role)) {
        const std::map<std::string, size_t> near = wholes_near(member.name);
        const auto whole = near.find(place.whole_role);
        if (whole == near.end()) continue;
        const Shape& shape = pairer_.tensor(1 - side_, whole->second).layout.shape;
        if (shape != shapes_.at(place) || (place.cut.is_by_expert && member.name.expert.value_or(0) >= shape.front()))
          continue;
        pairer_.add(side_, {member.index}, {whole->second, place.cut.view(shape, member.name.expert)}, PairedBy::parts);
      }
    }
  }

 private:
  // Those of its layer: its own expert's, and those of no expert.
  std::map<std::string, size_t> wholes_near(const RoleName& name) const {
    std::map<std::string, size_t> near;
    for (const std::optional<int64_t> expert : {name.expert, std::optional<int64_t>()}) {
      if (const auto found = wholes_.find({name.layer, expert}); found != wholes_.end())
        near.insert(found->second.begin(), found->second.end());
    }
    return near;
  }

  std::optional<Place> search(const RoleMember& member) {
    const LazyTensor& part = pairer_.tensor(side_, member.index);
    if (work_for(part) < 2) return std::nullopt;
    for (const auto& [role, index] : wholes_near(member.name)) {
      const LazyTensor& whole = pairer_.tensor(1 - side_, index);
      if (whole.layout.count() <= part.layout.count()) continue;
      report_progress(0, 1);
      if (--tries_left_ < 0) {
        pairer_.note_cut_search(side_, member.index);
        return std::nullopt;
      }
      const Ranked cuts = likely_cuts(open_to_sample(whole, cache_), open_to_sample(part, cache_), member.name.expert);
      for (const auto& [likeness, cut] : std::span(cuts).first(std::min<size_t>(cuts.size(), 2))) {
        const LazyTensor there = apply_view(whole, cut.view(whole.layout.shape, member.name.expert));
        if (!is_plainly_related(explain(PassLoader(cache_).load(there), PassLoader(cache_).load(part)))) continue;
        return shapes_.emplace(Place{role, cut}, whole.layout.shape).first->first;
      }
    }
    return std::nullopt;
  }

  // Two that agree outvote one that is damaged or misplaced.
  std::optional<Place> place_of(const std::vector<RoleMember>& members) {
    std::vector<size_t> tried{0, 1, members.size() / 2, members.size() - 1};
    std::erase_if(tried, [&](size_t i) { return i >= members.size(); });
    std::ranges::sort(tried);
    tried.erase(std::ranges::unique(tried).begin(), tried.end());
    std::vector<Place> found;
    for (const size_t i : tried) {
      std::optional<Place> place = search(members[i]);
      if (place && std::ranges::count(found, *place) > 0) return place;
      if (place) found.push_back(std::move(*place));
    }
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  // A name such as gate_up says in which order the parts lie, whatever the values show.
  void follow_names(std::map<std::string, Place>& places) const {
    for (auto& [role, place] : places) {
      for (auto& [other_role, other] : places) {
        Cut moved = other.cut;
        moved.offset = place.cut.offset;
        const FusedRole first = fused_role(role);
        const FusedRole second = fused_role(other_role);
        if (other.whole_role == place.whole_role && moved == place.cut &&
            lists_in_order(place.whole_role, first, second) && place.cut.offset > other.cut.offset)
          std::swap(place.cut, other.cut);
      }
    }
  }

  Pairer& pairer_;
  TensorCache& cache_;
  int side_;  // Of the parts.
  std::map<std::string, std::vector<RoleMember>> parts_;
  std::map<std::pair<std::optional<int64_t>, std::optional<int64_t>>, std::map<std::string, size_t>> wholes_;
  std::map<Place, Shape> shapes_;
  int64_t tries_left_ = 20000;
};

}  // namespace

void pair_by_parts(Pairer& pairer, TensorCache& cache) {
  for (const int side : {0, 1}) PartPairer(pairer, cache, side).run();
}

}  // namespace tensorloupe
