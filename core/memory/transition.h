#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/memory/memory_model.h"

namespace tensorloupe {

// How one state of a tensor became the next: which element went where, and whether bytes moved.
class Transition {
 public:
  using Model = std::shared_ptr<const MemoryModel>;

  // Empty unless the layout or the view changed, and the values did not.
  static std::optional<Transition> between(const Model& before, const Model& after);

  const MemoryModel& before() const { return *before_; }

  // Equal for a cell of the grid before and one of the grid after, if they show the same element.
  int64_t identity(bool is_after, const Index& index) const;

  // The buffer that was copied from. Null if no bytes moved.
  const MemoryModel* source() const;
  int64_t source_slot(const Index& index_after) const;
  int64_t moved_bytes() const;

  // What happened, and the details of it.
  std::string headline() const;
  std::string detail() const;

 private:
  enum class Kind : uint8_t { view, restride, reshaping_copy, copy };

  Transition(Kind kind, Model before, Model after)
      : kind_(kind), before_(std::move(before)), after_(std::move(after)) {}

  Kind kind_;
  Model before_;
  Model after_;
};

}  // namespace tensorloupe
