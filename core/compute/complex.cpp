#include "core/compute/complex.h"

#include <array>
#include <cmath>

#include "core/compute/cpu/parallel.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

constexpr auto kParts = std::to_array<ComplexPartInfo>({
    {ComplexPart::magnitude, "magnitude", "Magnitude", "The distance from zero."},
    {ComplexPart::phase, "phase", "Phase", "The angle in radians, from -π to π."},
    {ComplexPart::real, "real", "Real", "The real part."},
    {ComplexPart::imaginary, "imaginary", "Imaginary", "The imaginary part."},
});

Tensor parts_of(const Tensor& tensor, ComplexPart part) {
  return {tensor.storage, part_type(tensor.dtype), part_layout(tensor.layout, part)};
}

}  // namespace

std::span<const ComplexPartInfo> all_complex_parts() { return kParts; }
const ComplexPartInfo& info(ComplexPart part) { return kParts[static_cast<size_t>(part)]; }

Layout part_layout(Layout layout, ComplexPart part) {
  for (int64_t& stride : layout.strides) stride *= 2;
  layout.offset = 2 * layout.offset + (part == ComplexPart::imaginary ? 1 : 0);
  return layout;
}

Tensor real_parts(const Tensor& tensor) { return parts_of(tensor, ComplexPart::real); }
Tensor imaginary_parts(const Tensor& tensor) { return parts_of(tensor, ComplexPart::imaginary); }

void write_polar_part(const Tensor& tensor, ComplexPart part, const Tensor& output) {
  auto* values = reinterpret_cast<double*>(output.storage.data());
  const int size = element_size(tensor.dtype);
  cpu::parallel_for(tensor.layout.count(), cpu::kGrain, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const Element z = Element::load(tensor.dtype, tensor.storage.data() + i * size);
      values[i] =
          part == ComplexPart::phase ? std::atan2(z.imaginary_part().value(), z.real_part().value()) : z.value();
    }
  });
}

}  // namespace tensorloupe
