#pragma once

#include <memory>
#include <set>

#include "core/derive/syntax.h"

// A piece of a CUDA kernel, from one index formula to a whole function, read for its accesses to arrays.
namespace tensorloupe {

// Something that a thread passes on its way to an access.
struct KernelStep {
  enum class Kind : uint8_t {
    value,      // `name` becomes `value`. If that is omitted, it is the caller's to choose.
    array,      // With its `sizes`, which a pointer lacks.
    guard,      // The thread goes on if `condition` holds.
    loop,       // While `condition` holds, `name` becomes `value`.
    uncertain,  // A branch or another iteration may have changed the `names`.
  };

  Kind kind;
  std::string name;
  std::string type;  // Empty unless it is declared here.
  Syntax value;
  Syntax condition;
  std::vector<Syntax> sizes;
  std::set<std::string> names;
  bool is_shared = false;
  bool is_parameter = false;
};

struct AccessSite {
  // Where the array was declared or last changed. May be null.
  const KernelStep* array_step() const;
  std::string text_in(const std::string& source) const { return source.substr(span.first, span.end - span.first); }

  std::string array;  // Empty for a bare formula.
  std::vector<Syntax> subscripts;
  TextSpan span;
  std::string read_as;           // The type of a cast, as in *(float4*)&a[i].
  bool counts_in_loads = false;  // As in ((float4*)a)[i].
  bool takes_member = false;     // As in a[i].x.
  bool is_store = false;
  std::vector<std::shared_ptr<const KernelStep>> path;
};

// In the order that a thread makes them. There is at least one.
std::vector<AccessSite> access_sites(std::string_view source);

}  // namespace tensorloupe
