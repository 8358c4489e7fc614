#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "core/derive/syntax.h"
#include "core/memory/kernel/c_types.h"

// A piece of a CUDA kernel, from one index formula to a whole function, read for its accesses to arrays.
namespace tensorloupe {

// Something that a thread passes on its way to an access.
struct KernelStep {
  enum class Kind : uint8_t {
    value,         // `name` becomes `value`. If that is omitted, it is the caller's to choose.
    array,         // With its `sizes`, which a pointer lacks.
    guard,         // The thread goes on if `condition` holds.
    loop,          // While `condition` holds, `name` becomes `value`.
    uncertain,     // A branch or another iteration may have changed the `names`.
    unknown_exit,  // Some threads may not go on, for all that is known.
  };

  Kind kind;
  std::string name;
  std::string type;  // Empty unless it is declared here.
  Syntax value;
  Syntax condition;
  std::vector<Syntax> sizes;
  std::set<std::string> names;
  std::map<std::string, Syntax> companions;  // Of a loop: what else steps once in each iteration, and to what.
  ArraySpace space = ArraySpace::unknown;
  bool is_parameter = false;
  bool is_macro = false;                // Its names mean what they do where it is used.
  size_t place = 0;                     // Of the declared name.
  std::optional<FormulaError> mistake;  // Why a statement was passed over.
};

// The variable that holds how many elements a pointer has been moved by. It is 0 until it is set.
inline std::string offset_name(std::string_view pointer) { return std::string(pointer) + "+"; }

// The keyword of a division that must leave no remainder, as when a pointer is cast.
inline constexpr const char* kExact = "exact";

// Where the array was declared or last changed. May be null.
const KernelStep* step_for_array(std::span<const std::shared_ptr<const KernelStep>> path, const std::string& array);

struct AccessSite {
  const KernelStep* array_step() const { return step_for_array(path, array); }
  bool has_array_of(const AccessSite& other) const {
    return array == other.array && array_step() == other.array_step();
  }
  std::string text_in(const std::string& source) const { return source.substr(span.first, span.end - span.first); }

  std::string array;  // Empty for a bare formula.
  std::vector<Syntax> subscripts;
  TextSpan span;
  std::string read_as;           // The type of a cast, as in *(float4*)&a[i].
  bool counts_in_loads = false;  // As in ((float4*)a)[i].
  bool is_store = false;
  bool is_address = false;              // What is loaded from it is not known.
  std::optional<FormulaError> mistake;  // Why it cannot be followed.
  std::optional<size_t> other_use;      // Where the array is named in a way that a fix could not rewrite.
  std::vector<std::shared_ptr<const KernelStep>> path;
};

// In the order that a thread makes them. There is at least one.
std::vector<AccessSite> access_sites(std::string_view source);

}  // namespace tensorloupe
