#pragma once

#include "core/memory/kernel/evaluator.h"
#include "core/memory/kernel/typed_access.h"

namespace tensorloupe {

// Whether a name without a value gets a likely one, for a slider to change, or is a mistake.
enum class OpenNames : uint8_t { guessed, refused };

// One access of a kernel, joined to its array: which thread loads what, in any warp and iteration.
class KernelAccess {
 public:
  struct Array {
    DType dtype;
    std::optional<Addressing> addressing;  // Empty if its size is unknown.
    Reach slots{0, int64_t{1} << 48};
    bool is_tensor = false;
    ArraySpace space = ArraySpace::unknown;
    Index slice;
  };

  struct Moment {
    int64_t warp;
    std::vector<int64_t> iterations;
  };

  struct Lane {
    int lane;
    Index subscripts;
    int64_t slot;  // Negative if it has none. Before the swizzle.
    bool is_outside;
  };

  KernelAccess(const TypedAccess& typed, AccessSite site, const Backing& backing, OpenNames open_names);
  KernelAccess(const KernelAccess&) = delete;
  KernelAccess& operator=(const KernelAccess&) = delete;

  const AccessSite& site() const { return site_; }
  const Array& array() const { return array_; }
  int64_t vector() const { return vector_; }
  int64_t warps() const;
  IndexEvaluator& evaluator() { return evaluator_; }
  // The open names, in the order that they are met.
  const std::vector<std::pair<std::string, int64_t>>& constants() const { return constants_; }

  // The active ones.
  std::vector<Lane> lanes(const Moment& moment);
  // The threads have no cells.
  AccessCost cost(std::span<const Lane> lanes) const;
  // Of the loop after those of the moment.
  int64_t trips(const Moment& outer);

  struct Survey {
    std::vector<Moment> moments;
    std::vector<std::vector<Lane>> loads;  // None is empty.
    bool is_complete = true;               // Or else long loops gave only their first iterations and their last.
  };
  // Every warp, in every iteration.
  const Survey& survey();
  LoadSet load_set();

 private:
  int64_t constant_for(const Syntax& name);
  Array array_of(const Backing& backing);
  Lane located(int lane, Index subscripts, int64_t moved_by) const;
  void add_to_survey(Moment& moment, int64_t quota);
  int end_of(int64_t warp) const;

  TypedAccess typed_;
  AccessSite site_;
  OpenNames open_names_;
  int64_t row_length_;
  std::vector<std::pair<std::string, int64_t>> constants_;
  IndexEvaluator evaluator_;
  Array array_;
  int64_t vector_;
  std::optional<Survey> survey_;
};

}  // namespace tensorloupe
