#include "core/memory/kernel/site_finder.h"

#include <ranges>
#include <utility>

#include "core/base/names.h"
#include "core/memory/kernel/c_parser.h"

namespace tensorloupe {
namespace {

constexpr size_t kMostSites = 100;
constexpr size_t kLongestPath = 400;

bool is_pointer_cast(const Syntax& syntax) { return syntax.kind == Syntax::Kind::call && syntax.keyword == "pointer"; }

// The p + i of *(p + i) as p[i].
std::optional<Syntax> as_subscript(const Syntax& sum) {
  Syntax offset = sum;
  Syntax* first = &offset;
  while (first->is(Syntax::Kind::binary, "+") || first->is(Syntax::Kind::binary, "-")) first = &first->parts.front();
  if (first->kind != Syntax::Kind::name) return std::nullopt;
  Syntax array = std::exchange(*first, Syntax{Syntax::Kind::number, "0L", first->span});
  return Syntax{Syntax::Kind::subscript, "", sum.span, {std::move(array), std::move(offset)}};
}

bool uses_any(const Syntax& syntax, const std::set<std::string>& names) {
  return (syntax.kind == Syntax::Kind::name && names.contains(syntax.text)) ||
         std::ranges::any_of(syntax.parts, [&](const Syntax& part) { return uses_any(part, names); });
}

}  // namespace

void SiteFinder::find_other_uses(std::string_view text) {
  const std::vector<NameUse> uses = names_used(text, {0, text.size()});
  for (AccessSite& site : sites_) {
    const Step* declared = site.array_step();
    const auto function = std::ranges::find_if(functions_, [&](TextSpan span) {
      return declared != nullptr && span.first <= declared->place && declared->place < span.end;
    });
    const TextSpan reach = function != functions_.end() ? *function : TextSpan{0, text.size()};
    const auto other = std::ranges::find_if(uses, [&](const NameUse& use) {
      const size_t at = use.span.first;
      return use.name == site.array && at >= reach.first && at < reach.end && !rewritable_.contains(at);
    });
    if (other != uses.end()) site.other_use = other->span.first;
    for (const auto& [macro, names] : macros_) {
      const auto use = std::ranges::find(names, site.array, &NameUse::name);
      if (use != names.end()) site.other_use = use->span.first;
    }
  }
}

void SiteFinder::add(Step step) { add(std::make_shared<const Step>(std::move(step))); }

void SiteFinder::add(std::shared_ptr<const Step> step) {
  if (path_.size() == kLongestPath) fail("over {} statements lead to one access", kLongestPath);
  path_.push_back(std::move(step));
}

void SiteFinder::add_guard(Syntax condition, bool holds) {
  using enum Syntax::Kind;
  const TextSpan place = condition.span;
  add({.kind = Kind::guard, .condition = holds ? std::move(condition) : Syntax{unary, "!", place, {condition}, place}});
}

std::set<std::string> SiteFinder::changed_since(size_t first_change, int64_t start) const {
  std::set<std::string> names;
  for (const auto& [variable, declared] : changes_ | std::views::drop(first_change)) {
    if (declared < start) names.insert(variable);
  }
  return names;
}

void SiteFinder::scope(const std::function<void()>& inside) {
  if (++depth_ > kDeepestFormula) fail("it is over {} steps deep", kDeepestFormula);
  const int64_t start = std::ssize(path_);
  const size_t first_change = changes_.size();
  inside();
  path_.resize(start);
  if (auto names = changed_since(first_change, start); !names.empty())
    add({.kind = Kind::uncertain, .names = std::move(names)});
  --depth_;
}

void SiteFinder::guarded(const Syntax& condition, bool holds, const std::function<void()>& inside) {
  scope([&] {
    add_guard(condition, holds);
    inside();
  });
}

void SiteFinder::note_change(const std::string& variable) {
  int64_t declared = std::ssize(path_) - 1;
  while (declared >= 0 && (path_[declared]->name != variable || path_[declared]->type.empty())) --declared;
  changes_.emplace_back(variable, declared);
}

void SiteFinder::note_unknown_change(const Syntax& variable, std::string_view how) {
  note_change(variable.text);
  add({.kind = Kind::uncertain,
       .names = {variable.text},
       .mistake = FormulaError(fmt("{} may be changed {}", variable.text, how), variable.span)});
}

Syntax SiteFinder::assigned_value(const Syntax& assignment) {
  if (assignment.text == "=") return assignment.parts.back();
  Syntax value = assignment;
  value.text.pop_back();
  return value;
}

void SiteFinder::add_site(AccessSite site) {
  site.path = path_;
  if (exit_) site.path.push_back(exit_);
  const Step* declared = site.array_step();
  if (declared != nullptr && declared->space == ArraySpace::registers) return;
  if (sites_.size() == kMostSites) fail("it has over {} accesses", kMostSites);
  sites_.push_back(std::move(site));
}

bool SiteFinder::note_access(const Syntax& syntax, bool is_store, bool is_address) {
  using enum Syntax::Kind;
  AccessSite site{.span = syntax.span, .is_store = is_store, .is_address = is_address};
  const Syntax* part = &syntax;
  const bool takes_member = part->kind == attribute;
  if (takes_member) part = &part->parts.front();
  const Syntax& whole = *part;
  std::optional<Syntax> sum;
  const bool has_star = part->is(unary, "*");
  if (has_star || (part->kind == subscript && part->parts.back().is(number, "0"))) {
    const bool has_cast = is_pointer_cast(part->parts.front());
    const Syntax& pointer = has_cast ? part->parts.front().parts.front() : part->parts.front();
    if (has_star || (has_cast && pointer.kind != name)) sum = as_subscript(pointer);
    if (has_cast && (sum || pointer.is(unary, "&"))) site.read_as = part->parts.front().text;
    if (sum || !site.read_as.empty()) part = sum ? &*sum : &pointer.parts.front();
  }
  for (; part->kind == subscript; part = &part->parts.front())
    site.subscripts.insert(site.subscripts.begin(), part->parts.back());
  site.counts_in_loads = site.subscripts.size() == 1 && site.read_as.empty() && is_pointer_cast(*part);
  if (site.counts_in_loads) {
    site.read_as = part->text;
    part = &part->parts.front();
  }
  if (site.subscripts.empty() && !has_star) return false;
  for (const Syntax& index : site.subscripts) note(index);
  if (site.subscripts.empty() || part->kind != name) {
    note(site.subscripts.empty() ? whole.parts.front() : *part);
    site.mistake.emplace("this pointer is not followed; write it as a[i], or as *(float4*)&a[i]", syntax.span);
  } else {
    site.array = part->text;
    if (!sum && !is_address) rewritable_.insert(part->span.first);
  }
  if (takes_member)
    site.mistake.emplace("members are not followed; for the y of three floats, declare float* p and write p[3*i + 1]",
                         syntax.span);
  add_site(std::move(site));
  return true;
}

void SiteFinder::note_call(const Syntax& syntax) {
  using enum Syntax::Kind;
  const std::string& callee = syntax.text;
  const bool is_plain = callee.starts_with("atomic") || callee.starts_with("__ld") ||
                        is_one_of(callee, {"__stcg", "__stcs", "__stwb", "__stwt"});
  // Such as FLOAT4(a[i]).
  const bool is_macro = syntax.parts.size() == 1 && syntax.keyword.empty() &&
                        callee.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos;
  for (const Syntax& argument : syntax.parts) {
    if (is_plain && &argument == syntax.parts.data()) {
      note_access(argument.is(unary, "&") ? argument.parts.front() : Syntax{unary, "*", argument.span, {argument}},
                  callee.starts_with("__st"));
    } else if (argument.kind == name && changing_functions_.contains(callee) && step_of(argument.text) != nullptr) {
      note_unknown_change(argument, "by this call");
    } else if (!is_macro || !note_access(argument, false, true)) {
      note(argument);
    }
  }
  if (const auto macro = macros_.find(callee);
      macro != macros_.end() && std::ranges::any_of(macro->second, &NameUse::has_subscript))
    add_site({.span = syntax.span,
              .mistake = FormulaError("macros with arguments are not expanded; write the access out", syntax.span)});
}

void SiteFinder::note(const Syntax& syntax) {
  using enum Syntax::Kind;
  if (note_access(syntax, false)) return;
  const std::vector<Syntax>& parts = syntax.parts;
  if (is_assignment(syntax)) {
    note(parts.back());
    if (parts.front().kind != name) {
      if (!note_access(parts.front(), syntax.text == "=") && parts.front().kind == call) note(parts.front());
      return;
    }
    Syntax assignment = syntax;
    Syntax& variable = assignment.parts.front();
    const Step* declared = step_of(variable.text);
    if (declared != nullptr && declared->kind == Kind::array) {
      const std::optional<Syntax> moved = as_subscript(assigned_value(syntax));
      if (moved && moved->parts.front().text == variable.text) {
        variable.text = offset_name(variable.text);
        assignment.text = "+=";
        assignment.parts.back() = moved->parts.back();
      }
    }
    note_change(variable.text);
    add({.kind = Kind::value, .name = variable.text, .value = assigned_value(assignment)});
  } else if (syntax.is(binary, "?")) {
    note(parts.front());
    guarded(parts.front(), true, [&] { note(parts.back().parts.front()); });
    guarded(parts.front(), false, [&] { note(parts.back().parts.back()); });
  } else if (syntax.is(binary, "&&") || syntax.is(binary, "||")) {
    note(parts.front());
    guarded(parts.front(), syntax.text == "&&", [&] { note(parts.back()); });
  } else if (syntax.kind == call) {
    note_call(syntax);
  } else if (!syntax.is(unary, "&")) {
    for (const Syntax& part : parts) note(part);
  } else if (const std::string& variable = parts.front().text; parts.front().kind != name) {
    note_access(parts.front(), false, true);
  } else if (const Step* step = step_of(variable); step != nullptr && step->kind != Kind::array) {
    note_unknown_change(parts.front(), "through this address");
  }
}

void SiteFinder::take_as_alias(Step& step) {
  using enum Syntax::Kind;
  const bool has_cast = is_pointer_cast(step.value);
  const Syntax& pointer = has_cast ? step.value.parts.front() : step.value;
  const std::optional<Syntax> target = pointer.is(unary, "&") ? pointer.parts.front() : as_subscript(pointer);
  if (!target || target->kind != subscript || target->parts.front().kind != name) return;
  const std::string& array = target->parts.front().text;
  const Step* origin = step_of(array);
  if (origin != nullptr && (origin->kind != Kind::array || origin->value.kind != omitted || origin->sizes.size() > 1))
    return;
  const bool has_moved = std::ranges::any_of(path_, [&](const auto& each) {
    return each->name == offset_name(array) || each->names.contains(offset_name(array)) || each->kind == Kind::loop;
  });
  const CType* from = origin != nullptr ? find_c_type(origin->type) : nullptr;
  const CType* to = find_c_type(step.type);
  const bool has_sizes = from != nullptr && to != nullptr;
  if (has_cast && !has_sizes && (pointer.kind != name || has_moved)) return;
  Syntax offset{binary, "+", pointer.span, {Syntax{name, offset_name(array), pointer.span}, target->parts.back()}};
  if (has_cast && has_sizes) {
    const auto size = [&](const CType* type) { return Syntax{number, std::to_string(element_size(type->dtype))}; };
    offset = {binary, "/",   pointer.span, {Syntax{binary, "*", pointer.span, {offset, size(from)}}, size(to)},
              {},     kExact};
  }
  if (pointer.is(unary, "&") && !sites_.empty() && sites_.back().span.first == target->span.first) sites_.pop_back();
  add({.kind = Kind::value, .name = offset_name(step.name), .type = "long", .value = std::move(offset)});
  step.space = origin != nullptr ? origin->space : ArraySpace::unknown;
  step.value = {};
  rewritable_.erase(step.place);
}

void SiteFinder::find_companions(Step& head, std::set<std::string>& carried,
                                 std::span<const std::shared_ptr<const Step>> body) {
  std::multiset<std::string> changed;
  for (const auto& step : body) {
    changed.insert(step->name);
    changed.insert(step->names.begin(), step->names.end());
  }
  for (const auto& step : body) {
    if (step->kind == Kind::guard) return;
    std::set<std::string> others(changed.begin(), changed.end());
    others.erase(step->name);
    if (step->kind != Kind::value || step->name == head.name || changed.count(step->name) > 1 ||
        uses_any(step->value, others) || uses_any(head.value, {step->name}) || carried.erase(step->name) == 0)
      continue;
    head.companions[step->name] = step->value;
  }
}

void SiteFinder::pass_over(const FormulaError& mistake, std::span<const NameUse> uses) {
  if (!first_mistake_) first_mistake_ = mistake;
  Step step{.kind = Kind::uncertain, .mistake = mistake};
  const bool is_declaration = std::ranges::count(uses, "__shared__", &NameUse::name) > 0;
  const bool is_code = is_in_function_ || std::ranges::count(uses, "__global__", &NameUse::name) > 0;
  const bool has_own_loop = std::ranges::any_of(
      uses, [](const NameUse& use) { return is_one_of(use.name, {"for", "while", "do", "switch"}); });
  for (const NameUse& use : uses) {
    if ((is_in_function_ || !is_code) && (use.may_change || (is_declaration && use.has_subscript))) {
      step.names.emplace(use.name);
      note_change(std::string(use.name));
    }
    if (is_code && use.has_subscript && (!is_declaration || !is_in_function_))
      add_site({.array = std::string(use.name), .span = use.span, .mistake = mistake});
    if (!is_in_function_) continue;
    const bool leaves = is_one_of(use.name, {"return", "goto"});
    if (leaves) exit_ = std::make_shared<const Step>(Step{.kind = Kind::unknown_exit, .mistake = mistake});
    if (!leaves && (has_own_loop || !is_one_of(use.name, {"break", "continue"}))) continue;
    for (const std::shared_ptr<Step>& loop :
         loops_ | std::views::reverse | std::views::take(leaves ? kLongestPath : 1)) {
      loop->kind = Kind::unknown_exit;
      loop->mistake = mistake;
    }
  }
  if (!step.names.empty()) add(std::move(step));
}

}  // namespace tensorloupe
