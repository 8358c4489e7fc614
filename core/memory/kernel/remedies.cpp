#include "core/memory/kernel/remedies.h"

#include <bit>
#include <list>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/memory/kernel/c_types.h"

namespace tensorloupe {
namespace {

struct Replacement {
  TextSpan span;
  std::string text;
};

std::string with_replacements(std::string text, std::vector<Replacement> replacements) {
  std::ranges::sort(replacements, std::greater(),
                    [](const Replacement& each) { return std::pair(each.span.first, each.span.end); });
  size_t free_end = text.size();
  for (const auto& [span, replacement] : replacements) {
    if (span.end > free_end) continue;
    text.replace(span.first, span.end - span.first, replacement);
    free_end = span.first;
  }
  return text;
}

void collect_factors(const Syntax& syntax, std::vector<const Syntax*>& factors) {
  for (const Syntax& part : syntax.parts) {
    if (syntax.is(Syntax::Kind::binary, "*") && part.parts.empty()) factors.push_back(&part);
    collect_factors(part, factors);
  }
}

class RemedySearch {
 public:
  RemedySearch(TypedAccess typed, const Backing& backing, OpenNames open_names)
      : typed_(std::move(typed)),
        backing_(backing),
        open_names_(open_names),
        sites_(access_sites(typed_.source)),
        chosen_(typed_.site.value()) {
    const AccessSite& chosen = sites_.at(chosen_);
    declared_ = chosen.array.empty() ? nullptr : chosen.array_step();
    add(chosen_);
    other_use_ = declared_ != nullptr && declared_->is_parameter ? declared_->place : chosen.other_use;
    for (int64_t site = 0; site < std::ssize(sites_); ++site) {
      if (site == chosen_ || !sites_[site].has_array_of(chosen)) continue;
      if (sites_[site].subscripts.size() != chosen.subscripts.size()) other_use_ = sites_[site].span.first;
      try {
        add(site);
      } catch (const FormulaError& error) {
        unfollowed_ = fmt("Nothing is rewritten while line {} is not followed: {}.",
                          line_number(typed_.source, sites_[site].span.first), error.what());
      }
    }
  }

  Remedies run() {
    if (is_block_type(array().dtype) || (array().addressing && array().addressing->map())) return {};
    if (array().space == ArraySpace::global)
      return {.obstacle = fmt("{} is in global memory, which has no banks. For fewer sectors, give neighbouring lanes "
                              "neighbouring elements, or go through a shared tile.",
                              name())};
    Remedies found{.swizzle =
                       find_swizzle(sets_, array().addressing ? std::optional(array().slots.end) : std::nullopt)};
    if (found.swizzle == Swizzle()) return found;
    found.padding = least_padding();
    found.obstacle = other_use_
                         ? fmt("Line {} uses {} in a way that cannot be rewritten, so the cure is yours to apply.",
                               line_number(typed_.source, *other_use_), name())
                         : unfollowed_;
    if (!found.obstacle.empty()) return found;
    if (found.padding && can_grow()) found.padded = checked(padded(*found.padding));
    if (found.swizzle) found.swizzled = checked(swizzled(*found.swizzle));
    return found;
  }

 private:
  const KernelAccess::Array& array() const { return accesses_.front().array(); }
  bool has_size() const { return declared_ != nullptr && !declared_->sizes.empty(); }
  // Not if the launch gives its size, or if it is a tensor that no shared memory would hold.
  bool can_grow() const {
    constexpr int64_t kMostSharedBytes = 227 << 10;
    if (has_size()) return true;
    return declared_ == nullptr &&
           (!array().is_tensor || packed_bytes(array().dtype, array().slots.end) <= kMostSharedBytes);
  }
  bool has_rows() const { return sites_[chosen_].subscripts.size() > 1; }
  std::string text_of(TextSpan span) const { return typed_.source.substr(span.first, span.end - span.first); }
  std::string operand(const Syntax& syntax) const {
    return syntax.parts.empty() ? text_of(syntax.span) : fmt("({})", text_of(syntax.span));
  }
  std::string name() const { return sites_[chosen_].array.empty() ? "tile" : sites_[chosen_].array; }

  AccessSite site_in(const std::string& rewritten, int64_t site) const {
    std::vector<AccessSite> sites = access_sites(rewritten);
    if (sites.size() != sites_.size()) throw FormulaError("the rewritten code has other accesses", {});
    return std::move(sites[site]);
  }

  void add(int64_t site) {
    numbers_.push_back(site);
    sets_.push_back(accesses_.emplace_back(typed_, sites_[site], backing_, open_names_).load_set());
  }

  // The row of a tensor that a declaration could stand for, in elements.
  std::optional<int64_t> plain_pitch() const {
    if (!array().addressing) return std::nullopt;
    const Layout& layout = array().addressing->layout();
    if (layout.rank() < 2 || layout.offset != 0 || layout.strides.back() != 1) return std::nullopt;
    const int64_t pitch = layout.strides[layout.rank() - 2];
    return pitch >= layout.shape.back() && layout == pitched_layout(layout.shape, Order::row_major, pitch)
               ? std::optional(pitch)
               : std::nullopt;
  }

  std::vector<int64_t> likely_rows() const {
    std::vector<int64_t> rows;
    if (const std::optional<int64_t> pitch = plain_pitch()) rows.push_back(*pitch);
    if (has_rows() || array().slots.first != 0) return rows;
    for (const LoadSet::Load& load : sets_.front().loads) {
      for (const LoadSet::Lane& each : load) {
        const int64_t step = std::abs(each.slot - load.front().slot);
        if (step > 0 && rows.size() < 8 && std::ranges::count(rows, step) == 0 &&
            std::has_single_bit(static_cast<unsigned>(each.lane)) && std::ranges::none_of(rows, [&](int64_t row) {
              return step % row == 0 && row * element_size(array().dtype) >= kLineBytes;
            }))
          rows.push_back(step);
      }
    }
    rows.push_back(kLineBytes / element_size(array().dtype));
    return rows;
  }

  static LoadSet::Move mover(const Remedies::Padding& padding) {
    return [padding](int64_t slot) { return slot + slot / padding.row * padding.extra; };
  }

  // As a share of the row.
  std::optional<Remedies::Padding> least_padding() const {
    std::optional<Remedies::Padding> best;
    const int64_t vector = std::ranges::max(sets_, {}, &LoadSet::vector).vector;
    for (const int64_t row : likely_rows()) {
      for (Remedies::Padding tried{row, vector};
           row % vector == 0 && tried.extra * element_size(array().dtype) < kLineBytes; tried.extra += vector) {
        if (best && tried.extra * best->row >= best->extra * row) break;
        if (std::ranges::all_of(sets_, [&](const LoadSet& set) { return set.is_free_of_conflicts(mover(tried)); }))
          best = tried;
      }
    }
    return best;
  }

  Replacement declaration(const Shape& shape) const {
    return {{}, fmt("__shared__ {} {}[{}];\n", c_type_name(array().dtype), name(), join(shape, "]["))};
  }

  Replacement increased(const Syntax& size, int64_t extra) const {
    const std::optional<int64_t> number = parse_integer(size.text);
    if (number && size.parts.empty()) return {size.span, std::to_string(*number + extra)};
    return {size.span, fmt("{} + {}",
                           size.is(Syntax::Kind::binary, "*") || size.is(Syntax::Kind::binary, "+") ? text_of(size.span)
                                                                                                    : operand(size),
                           extra)};
  }

  // As people write it, tx*33 for tx*32, where that gives the same slots.
  std::optional<Replacement> with_longer_rows(int64_t site, const Remedies::Padding& padding, int64_t extra) const {
    // Between accesses that must agree, some values of a constant prove nothing about the others.
    KernelAccess original(typed_, sites_[site], backing_, open_names_);
    if (numbers_.size() > 1 && (!original.constants().empty() || !original.survey().is_complete)) return std::nullopt;
    std::vector<const Syntax*> factors;
    collect_factors(sites_[site].subscripts.front(), factors);
    const Backing unbounded{array().dtype};
    for (const Syntax* factor : factors) {
      Replacement longer = increased(*factor, extra);
      if (factor->kind != Syntax::Kind::number) longer.text = fmt("({})", longer.text);
      TypedAccess changed = typed_;
      changed.source = with_replacements(typed_.source, {longer});
      try {
        const LoadSet before = KernelAccess(typed_, sites_[site], unbounded, open_names_).load_set();
        const LoadSet after = KernelAccess(changed, site_in(changed.source, site), unbounded, open_names_).load_set();
        const auto is_moved = [&](const LoadSet::Lane& a, const LoadSet::Lane& b) {
          return mover(padding)(a.slot) == b.slot;
        };
        if (std::ranges::equal(before.loads, after.loads,
                               [&](const auto& a, const auto& b) { return std::ranges::equal(a, b, is_moved); }))
          return longer;
      } catch (const FormulaError&) {
        continue;
      }
    }
    return std::nullopt;
  }

  int64_t unit_of(int64_t site) const {
    const CType* type = sites_[site].counts_in_loads ? find_c_type(sites_[site].read_as) : nullptr;
    return type != nullptr ? std::max(element_size(type->dtype) / element_size(array().dtype), 1) : 1;
  }

  std::vector<Replacement> padded(const Remedies::Padding& padding) const {
    std::vector<Replacement> changes;
    if (has_rows()) {
      if (has_size()) return {increased(declared_->sizes.back(), padding.extra)};
      const Shape& whole = array().addressing->shape();
      Shape shape(whole.end() - std::ssize(sites_[chosen_].subscripts), whole.end());
      shape.back() = padding.row + padding.extra;
      return {declaration(shape)};
    }
    const int64_t rows = divide_up(array().slots.end, padding.row);
    const Syntax& index = sites_[chosen_].subscripts.front();
    if (has_size()) {
      changes.push_back(
          increased(declared_->sizes.back(), declared_->sizes.size() == 1 ? rows * padding.extra : padding.extra));
    } else if (array().is_tensor && declared_ == nullptr) {
      changes.push_back(declaration({rows * (padding.row + padding.extra)}));
    }
    for (const int64_t site : numbers_) {
      const Syntax& each = sites_[site].subscripts.front();
      const int64_t extra = padding.extra / unit_of(site);
      changes.push_back(
          with_longer_rows(site, padding, extra)
              .value_or(Replacement{each.span, fmt("{0} + {0} / {1}{2}", operand(each), padding.row / unit_of(site),
                                                   extra == 1 ? "" : fmt(" * {}", extra))}));
    }
    if (sites_[chosen_].array.empty() && array().is_tensor) {
      const std::string before = typed_.source.substr(0, index.span.first);
      const std::string inner =
          with_replacements(typed_.source.substr(0, index.span.end), {changes.back()}).substr(before.size());
      changes.back() = {index.span, fmt("tile[{}]", inner)};
    }
    return changes;
  }

  static std::string xored(const std::string& low, const std::string& high, int down, int bits, int up) {
    std::string part = fmt("({} & {})", down == 0 ? high : fmt("({} >> {})", high, down), (1 << bits) - 1);
    return fmt("{} ^ {}", low, up == 0 ? part : fmt("({} << {})", part, up));
  }

  std::vector<Replacement> swizzled(const Swizzle& swizzle) const {
    std::vector<Replacement> changes;
    for (const int64_t site : numbers_) {
      const std::vector<Syntax>& subscripts = sites_[site].subscripts;
      const Syntax& column = subscripts.back();
      const int base = swizzle.base - std::countr_zero(static_cast<uint64_t>(unit_of(site)));
      const int source = base + swizzle.shift;
      if (subscripts.size() == 1) {
        changes.push_back({column.span, xored(operand(column), operand(column), source, swizzle.bits, base)});
        continue;
      }
      const std::optional<int64_t> pitch = plain_pitch();
      if (!pitch) return {};
      const Syntax& row = subscripts[subscripts.size() - 2];
      const int width = std::countr_zero(static_cast<uint64_t>(*pitch));
      const std::string flat = fmt("({} * {} + {})", operand(row), *pitch, operand(column));
      if (*pitch == int64_t{1} << width && source >= width && base + swizzle.bits <= width) {
        changes.push_back({column.span, xored(operand(column), operand(row), source - width, swizzle.bits, base)});
      } else if (base + swizzle.bits <= width) {
        changes.push_back({column.span, xored(operand(column), flat, source, swizzle.bits, base)});
      } else {
        const std::string moved = xored(flat, flat, source, swizzle.bits, base);
        changes.push_back({row.span, fmt("({}) / {}", moved, *pitch)});
        changes.push_back({column.span, fmt("({}) % {}", moved, *pitch)});
      }
    }
    return changes;
  }

  static int64_t faults_in(KernelAccess& access) {
    int64_t count = 0;
    for (const auto& load : access.survey().loads)
      count += std::ranges::count(load, true, &KernelAccess::Lane::is_outside);
    return count;
  }

  std::optional<Remedies::Rewrite> checked(const std::vector<Replacement>& changes) {
    TypedAccess changed = typed_;
    changed.source = with_replacements(typed_.source, changes);
    // A declaration must not change the likely values.
    for (const auto& [constant, value] : accesses_.front().constants()) changed.constants[constant] = value;
    try {
      const AccessSite site = site_in(changed.source, chosen_);
      KernelAccess after(changed, site, backing_, open_names_);
      if (!after.load_set().is_free_of_conflicts(Swizzle()) || faults_in(after) > faults_in(accesses_.front()))
        return std::nullopt;
      const auto part = [&](TextSpan span) { return changed.source.substr(span.first, span.end - span.first); };
      std::string lines;
      if (const KernelStep* step = site.array_step(); step != nullptr && !step->sizes.empty()) {
        lines = fmt("{} {}", step->type, step->name);
        for (const Syntax& size : step->sizes) lines += fmt("[{}]", part(size.span));
        lines += ";\n";
      }
      return Remedies::Rewrite{changed.source, lines + part(site.span)};
    } catch (const FormulaError&) {
      return std::nullopt;
    }
  }

  TypedAccess typed_;
  const Backing& backing_;
  OpenNames open_names_;
  std::vector<AccessSite> sites_;
  int64_t chosen_;
  const KernelStep* declared_;
  std::vector<int64_t> numbers_;  // Of the array's sites, the chosen one first.
  std::list<KernelAccess> accesses_;
  std::vector<LoadSet> sets_;
  std::optional<size_t> other_use_;
  std::string unfollowed_;
};

}  // namespace

Remedies find_remedies(TypedAccess typed, const Backing& backing, OpenNames open_names) {
  typed.swizzle.reset();
  return RemedySearch(std::move(typed), backing, open_names).run();
}

}  // namespace tensorloupe
