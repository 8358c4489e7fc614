#pragma once
// Making or changing a storage one stretch at a time, so that the result of an edit can be streamed like a file.

#include <functional>
#include <span>

#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/compute/streaming.h"

namespace tensorloupe {

// Some of a storage's bytes, or all of them.
struct Stretch {
  Storage bytes;
  int64_t first = 0;
};

struct Recipe {
  // The inputs are streamed, or else on the output's device.
  std::function<void(std::span<const Storage> inputs, const Stretch& output)> make;
  int64_t grain = 0;                 // Stretches begin and end at multiples of it. 0 if there must be only one.
  bool reads_across_memory = false;  // Each stretch then costs a pass over an input, so they had better be few.
  Reach changed{0, INT64_MAX};       // For a change, it leaves the other bytes alone.
  bool needs_host = false;           // The inputs and the output are then whole, and in the host's memory.
  bool is_costly = false;            // Arithmetic outweighs memory, so a GPU makes even what the host reads.
};

// Sets the elements of a box. They come with the box's shape, and the strides of the whole.
using WriteBox = std::function<void(const Slab& box, const Tensor& elements)>;

// The boxes together hold those elements of `layout` that lie in the stretch. The layout must not overlap itself. Each
// box is one index of the outer axes in memory, a range of the next, and all of the rest.
void for_each_box(const Stretch& stretch, DType dtype, const Layout& layout, const WriteBox& write);

// Whether a walk along the memory of one goes along that of the other.
bool lie_alike(const Layout& a, const Layout& b);

// From the one input to all of the output.
Recipe casting_recipe(DType from_type, const Layout& from, DType to_type, const Layout& to);

// A change to the elements of a view, whose `chain` is from View::resolve.
struct ViewChange {
  int64_t grain() const;
  void apply(const Stretch& stretch) const;

  DType dtype;
  std::vector<Layout> chain;
  WriteBox write;             // Gets f32 in place of a block type.
  bool reads_values = false;  // Then a block whose values stay keeps its bytes.
  bool needs_all_at_once = false;
};

// A storage that is computed whenever a part is read, on the device that asks for it. The inputs are streamed, or on
// the host if `device` is. A change starts from `before`, which is streamed.
Storage computed_storage(int64_t bytes, Device device, int64_t slab_bytes, const Recipe& recipe,
                         std::vector<Storage> inputs, std::optional<Storage> before = {});

// A row-major tensor that is computed from `source`. If that is streamed, or the result would crowd the host, the
// result is streamed too, and `make` then runs whenever a part is read.
using MakeBox = std::function<void(const Tensor& source, const Slab& box, const Tensor& elements)>;
Tensor derived_tensor(const Tensor& source, DType dtype, const Shape& shape, MakeBox make);

}  // namespace tensorloupe
