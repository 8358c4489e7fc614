#include "core/analysis/compare/conclusion.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/analysis/compare/arrangement_text.h"
#include "core/analysis/finding.h"
#include "core/analysis/roles.h"
#include "core/analysis/subjects.h"
#include "core/base/names.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

struct Draft {
  PairGroup group;
  std::vector<PairReport> pairs;
};

// "layer 3" or "layers 3–9".
std::string numbered(std::string_view noun, const std::vector<int64_t>& numbers) {
  return fmt("{}{} {}", noun, numbers.size() > 1 ? "s" : "", list_text(numbers));
}

class Grouper {
 public:
  Grouper(const TensorFile& a, const TensorFile& b) : files_{&a, &b}, subjects_{Subjects(a), Subjects(b)} {}

  std::vector<Draft> group(std::vector<PairReport> pairs) const {
    std::map<std::tuple<Standing, std::string, bool>, Draft> drafts;
    for (PairReport& report : pairs) {
      const std::string cause = report.holds ? move_of(report) : report.cause;
      Draft& draft = drafts[{report.standing, cause, report.pair.a.has_value()}];
      draft.group = {report.standing, "", cause};
      draft.pairs.push_back(std::move(report));
    }
    std::vector<Draft> all;
    for (auto& [key, draft] : drafts) {
      std::ranges::stable_sort(draft.pairs, std::greater(), &PairReport::error);
      if (std::optional<Draft> odd = take_outliers(draft)) all.push_back(std::move(*odd));
      all.push_back(std::move(draft));
    }
    for (Draft& draft : all) describe(draft);
    return all;
  }

 private:
  RoleName role_of(int side, const PairSide& place) const {
    return RoleName(files_.at(side)->tensors[place.index].weight_name());
  }

  // Alike for all that have moved as far.
  std::string move_of(const PairReport& report) const {
    const RoleName own = role_of(0, *report.pair.a);
    const RoleName held = role_of(0, *report.holds);
    if (own.role == held.role && own.layer != held.layer)
      return fmt("{}{}", kLayersMoved, held.layer.value_or(0) - own.layer.value_or(0));
    if (own.role == held.role && own.expert != held.expert) return kExpertsMoved;
    if (own.layer != held.layer) return report.cause;
    const std::string part = subjects_[0].short_role(report.holds->index) + report.holds->view_text();
    return fmt("B has A's {} in its place", part);
  }

  static std::optional<Draft> take_outliers(Draft& draft) {
    constexpr double kFarOut = 5;
    if (draft.group.standing != Standing::different || draft.pairs.size() < 3) return std::nullopt;
    const double usual = draft.pairs[draft.pairs.size() / 2].error();
    size_t count = 0;
    for (size_t i = 1; i <= (draft.pairs.size() + 5) / 8; ++i) {
      if (draft.pairs[i - 1].error() > kFarOut * std::max(usual, draft.pairs[i].error() / 2)) count = i;
    }
    if (count == 0 || draft.pairs.front().holds) return std::nullopt;
    const auto end = draft.pairs.begin() + static_cast<int64_t>(count);
    Draft odd{draft.group, {std::move_iterator(draft.pairs.begin()), std::move_iterator(end)}};
    draft.pairs.erase(draft.pairs.begin(), end);
    return odd;
  }

  std::string subject_of(const Draft& draft) const {
    // A part is better known by the name that it has on its own.
    const TensorPair& first = draft.pairs.front().pair;
    const bool b_is_the_copy =
        first.by == PairedBy::tying && !mentions(files_[0]->tensors[first.a->index].name, {"head", "output", "norm"});
    const int side = !first.a || b_is_the_copy || (first.a->view && first.b && !first.b->view) ? 1 : 0;
    std::set<size_t> indices;
    for (const PairReport& report : draft.pairs) {
      if (report.pair.side(side)) indices.insert(report.pair.side(side)->index);
    }
    return subjects_.at(side).text({indices.begin(), indices.end()});
  }

  void describe_moved_layers(Draft& draft) const {
    std::set<int64_t> own;
    std::set<int64_t> held;
    for (const PairReport& report : draft.pairs) {
      own.insert(role_of(1, *report.pair.b).layer.value_or(role_of(0, *report.pair.a).layer.value_or(0)));
      held.insert(role_of(0, *report.holds).layer.value_or(0));
    }
    const std::string source = "A's " + numbered("layer", {held.begin(), held.end()});
    if (!subjects_[0].are_most_of_their_layers(draft.pairs.size(), {held.begin(), held.end()})) {
      draft.group.cause = "B has the values of " + source;
      return;
    }
    draft.group.subject.clear();
    draft.group.cause =
        fmt("B's {} {} {}", numbered("layer", {own.begin(), own.end()}), own.size() > 1 ? "are" : "is", source);
  }

  void describe_moved_experts(Draft& draft) const {
    std::map<int64_t, int64_t> places;
    for (const PairReport& report : draft.pairs)
      places.emplace(role_of(0, *report.holds).expert.value_or(0), role_of(0, *report.pair.a).expert.value_or(0));
    constexpr int64_t kMostExperts = 1 << 16;
    std::vector<int64_t> order;
    for (int64_t expert = 0; expert <= std::min(places.rbegin()->first, kMostExperts); ++expert)
      order.push_back(places.contains(expert) ? places[expert] : expert);
    draft.group.cause =
        is_text_order(order)
            ? "B has the experts in the order of their numbers as text (0, 1, 10, 11, 2)"
            : fmt("experts are out of place: B's {} is A's {}", places.begin()->second, places.begin()->first);
  }

  void describe(Draft& draft) const {
    PairGroup& group = draft.group;
    const PairReport& worst = draft.pairs.front();
    group.subject = subject_of(draft);
    group.error = worst.error();
    if (group.cause.starts_with(kLayersMoved)) return describe_moved_layers(draft);
    if (group.cause == kExpertsMoved) return describe_moved_experts(draft);
    if (worst.holds) {
      if (draft.pairs.size() == 1 && !worst.holds->view)
        group.cause = fmt("B has A's {} in its place", worst.held_name);
      return;
    }
    if (worst.merge && (group.cause == worst.merge->clause || worst.merge->erased > Merge::kMostErased)) {
      const double erased = std::ranges::max(draft.pairs, {}, [](const PairReport& one) {
                              return one.merge ? one.merge->erased : 0;
                            }).merge->erased;
      group.cause = "B has " + group.cause;
      if (erased >= 0.005 && worst.merge->scale != 0)
        group.cause += fmt(" (rounding erased up to {:.0f}%)", 100 * erased);
    } else if (group.cause.starts_with("changed") && worst.warning.empty() && !worst.explanation.rank &&
               !(worst.explanation.pattern && group.cause == worst.explanation.pattern->clause)) {
      const std::string& clause = worst.explanation.clause;
      const std::string least = percent_text(draft.pairs.back().error());
      if (draft.pairs.size() == 1 && clause.size() > group.cause.size()) {
        group.cause = clause;
      } else {
        group.cause += fmt(" by {}{}, which nothing explains", least,
                           least == percent_text(group.error) ? "" : " to " + percent_text(group.error));
      }
    } else if (group.cause == "of another shape" && draft.pairs.size() == 1) {
      group.cause = worst.explanation.message.substr(0, worst.explanation.message.size() - 1);
    }
  }

  static constexpr const char* kLayersMoved = "layers moved by ";
  static constexpr const char* kExpertsMoved = "experts moved";
  std::array<const TensorFile*, 2> files_;
  std::array<Subjects, 2> subjects_;
};

// Among differences, a broken tensor comes first and then whatever is rarest. Among the rest, a transform does.
auto place_in_report(const Draft& draft) {
  const PairGroup& group = draft.group;
  const PairReport* worst = draft.pairs.empty() ? nullptr : &draft.pairs.front();
  if (group.standing != Standing::different) {
    const bool is_plain =
        worst == nullptr || (worst->explanation.alignment.is_plain() && !worst->explanation.map && !worst->merge &&
                             !worst->explanation.overlap && worst->pair.by < PairedBy::parts);
    return std::tuple(group.standing, is_plain ? 1 : 0, size_t{0}, -group.error);
  }
  const int urgency = worst == nullptr && group.subject.empty()            ? 1
                      : worst == nullptr                                   ? 3
                      : !worst->problem.empty() || std::isinf(group.error) ? 0
                      : worst->holds                                       ? 1
                                                                           : 2;
  // A slight change is no odd one out beside a gross one.
  return std::tuple(group.standing, urgency, group.error > 0.5 ? draft.pairs.size() : SIZE_MAX, -group.error);
}

std::string faithful_sentence(const DiffReport& report) {
  std::set<std::string> types;
  double error = 0;
  bool is_rearranged = false;
  bool is_assumed = false;
  bool is_merged = false;
  bool has_new_names = false;
  for (const PairReport& pair : report.pairs) {
    const Explanation& values = pair.explanation.overlap ? *pair.explanation.overlap : pair.explanation;
    is_merged = is_merged || pair.merge;
    has_new_names = has_new_names || pair.pair.by == PairedBy::content;
    if (values.residual == Verdict::rounded) types.emplace(dtype_name(*values.rounded_to));
    if (values.residual == Verdict::quantized && values.fit) types.emplace(dtype_name(values.fit->dtype));
    is_rearranged = is_rearranged || !values.alignment.is_plain() || values.map || pair.pair.by == PairedBy::parts;
    is_assumed = is_assumed || pair.is_assumed;
    error = std::max(error, pair.error());
  }
  if (is_merged)
    return "B is a faithful merge: it has each of the adapter's updates once, and nothing else has changed.";
  const std::string how = types.empty() ? "" : fmt(" from {}", and_list(std::vector(types.begin(), types.end())));
  const std::string values = error == 0 ? "no value is lost" : fmt("errors of up to {}{}", percent_text(error), how);
  const char* names = has_new_names ? "; tensors with unknown names were paired by their values" : "";
  if (!is_rearranged)
    return fmt("B is a faithful copy of A: {}{}.", error == 0 ? "the weights' values are the same" : values, names);
  return fmt("B is a faithful conversion of A: {}, and {}{}.", values,
             is_assumed ? "usual transforms, which B's program is taken to need" : "only the transforms that it needs",
             names);
}

std::string different_sentence(const DiffReport& report) {
  const int64_t others = std::ranges::count(report.groups, Standing::different, &PairGroup::standing) - 1;
  const int64_t right = std::ranges::count_if(report.pairs, [](const PairReport& pair) {
    return pair.standing == Standing::same || pair.standing == Standing::faithful;
  });
  const PairGroup& first = report.groups.front();
  const std::string where = first.subject.empty() ? ""
                                                  : fmt(" in {}{}", first.subject,
                                                        right > 0 && others == 0 && first.count == 1 ? " alone" : "");
  const std::string rest = others == 1  ? "; and " + report.groups[1].text()
                           : others > 1 ? fmt("; and {} besides", counted(others, "difference"))
                                        : "";
  return fmt("B is different{}: {}{}.", where, first.cause, rest);
}

}  // namespace

void conclude(const TensorFile& a, const TensorFile& b, std::vector<PairGroup> remarks, DiffReport& report) {
  std::vector<Draft> drafts = Grouper(a, b).group(std::exchange(report.pairs, {}));
  const auto shown = [](const std::string& value) {
    return value.empty() ? "nothing" : parse_real(value) ? printable(value) : in_quotes(value);
  };
  for (const auto& [key, ours, theirs] : report.settings)
    remarks.push_back({Standing::different, printable(key), fmt("{} in A, but {} in B", shown(ours), shown(theirs))});
  for (PairGroup& remark : remarks) drafts.push_back({std::move(remark)});
  std::ranges::stable_sort(drafts, {}, place_in_report);
  for (auto& [group, pairs] : drafts) {
    group.first = report.pairs.size();
    group.count = pairs.size();
    report.groups.push_back(std::move(group));
    std::ranges::move(pairs, std::back_inserter(report.pairs));
  }

  const auto has = [&](Standing standing) {
    return std::ranges::count(report.groups, standing, &PairGroup::standing) > 0;
  };
  if (has(Standing::different)) {
    report.conclusion = Conclusion::different;
    report.sentence = different_sentence(report);
  } else if (has(Standing::faithful) || has(Standing::left_out)) {
    report.conclusion = Conclusion::faithful;
    report.sentence = faithful_sentence(report);
  } else {
    report.sentence = report.pairs.size() == 1 ? "B is the same as A: every value is equal."
                                               : fmt("B is the same as A: every value of its {} is equal.",
                                                     counted(std::ssize(report.pairs), "tensor"));
  }
}

}  // namespace tensorloupe
