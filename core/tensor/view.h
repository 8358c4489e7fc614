#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/layout.h"

namespace tensorloupe {

// A chain of slices, permutations and reshapes of some shape, kept in its shortest form.
// Each method checks its arguments, and changes nothing if it fails.
class View {
 public:
  View() : View(Shape{}) {}
  explicit View(const Shape& source);

  Shape shape() const;
  int rank() const { return static_cast<int>(stages_.back().axes.size()); }
  // As a NumPy expression that parse_view reads back. Empty for the whole tensor.
  std::string text() const;

  View& slice(int axis, int64_t start, int64_t count, int64_t step = 1);
  View& select(int axis, int64_t position);
  View& flip(int axis);
  View& permute(const std::vector<int>& axes);
  View& swap_axes(int a, int b);
  View& transpose();
  View& reshape(Shape new_shape);  // One size may be -1.

  // The first layout addresses the source's storage. Each later one addresses a row-major copy of the one before:
  // there is one for each reshape that strides cannot express, and `copy_shapes` gets the shapes that those asked for.
  std::vector<Layout> resolve(const Layout& source, std::vector<Shape>* copy_shapes = nullptr) const;
  // The index in the source of an element of this view.
  Index source_index(Index index) const;
  // The reverse. Empty if the view leaves that element out.
  std::optional<Index> index_in_view(Index index) const;
  const Shape& source_shape() const { return stages_.front().input; }

  bool operator==(const View&) const = default;

 private:
  struct Range {
    int64_t start;
    int64_t count;
    int64_t step;
    bool operator==(const Range&) const = default;
  };

  // What happens between two reshapes: one range per input axis, then `axes` of them are kept, in that order.
  struct Stage {
    explicit Stage(const Shape& input_shape);
    std::string text() const;
    bool operator==(const Stage&) const = default;

    Shape input;
    std::vector<Range> ranges;
    std::vector<int> axes;
  };

  Range& range_of(int axis);

  std::vector<Stage> stages_;
};

// Reads `[2, 0:64:2, ::-1].T`, `.permute(0,2,1)`, `.reshape(8,-1)` and the like, as NumPy would.
View parse_view(std::string_view expression, const Shape& source);
// Likewise, but a failure does not repeat the expression.
View read_view(std::string_view expression, const Shape& source);

}  // namespace tensorloupe
