#pragma once

#include <functional>
#include <span>

#include "core/memory/kernel/c_text.h"
#include "core/memory/kernel/source.h"

namespace tensorloupe {

// Is shown a kernel's expressions in order, and keeps each access with the steps that lead to it.
class SiteFinder {
 protected:
  using Step = KernelStep;
  using Kind = KernelStep::Kind;
  // A name, and the place in the path of its declaration.
  using Change = std::pair<std::string, int64_t>;

  void find_other_uses(std::string_view text);
  void add(Step step);
  void add(std::shared_ptr<const Step> step);
  void add_guard(Syntax condition, bool holds);
  // Among the names that were declared before `start`.
  std::set<std::string> changed_since(size_t first_change, int64_t start) const;
  // Afterwards, all that is known of it is which names it may have changed.
  void scope(const std::function<void()>& inside);
  void guarded(const Syntax& condition, bool holds, const std::function<void()>& inside);
  const Step* step_of(const std::string& array) const { return step_for_array(path_, array); }
  void note_change(const std::string& variable);
  void note_unknown_change(const Syntax& variable, std::string_view how);
  static Syntax assigned_value(const Syntax& assignment);
  void add_site(AccessSite site);
  // Returns whether it is one.
  bool note_access(const Syntax& syntax, bool is_store, bool is_address = false);
  // Atomics and the like reach one element. What any other function does with an address is not known.
  void note_call(const Syntax& syntax);
  // The accesses and assignments of an expression.
  void note(const Syntax& syntax);
  // As in float* row = a + i, float* row = &a[i] and float4* v = (float4*)a.
  void take_as_alias(Step& step);
  // Such as `offset *= 2` and `a += 32`, if every thread gets there, and nothing else in the body has a part in it.
  static void find_companions(Step& head, std::set<std::string>& carried,
                              std::span<const std::shared_ptr<const Step>> body);
  // Whatever it may have changed, or may have left early, cannot be followed from here on.
  void pass_over(const FormulaError& mistake, std::span<const NameUse> uses);

  std::vector<std::shared_ptr<const Step>> path_;
  std::vector<Change> changes_;
  std::vector<AccessSite> sites_;
  int depth_ = 0;
  bool is_in_function_ = false;
  std::vector<std::shared_ptr<Step>> loops_;  // The step before each that is open.
  std::shared_ptr<const Step> exit_;          // Some threads may have returned.
  std::optional<FormulaError> first_mistake_;
  std::vector<TextSpan> functions_;
  std::map<std::string, std::vector<NameUse>> macros_;  // The names in each.
  std::set<std::string> changing_functions_{"swap"};    // They take references.
  std::set<size_t> rewritable_;                         // Where a name is declared, or has plain subscripts.
};

}  // namespace tensorloupe
