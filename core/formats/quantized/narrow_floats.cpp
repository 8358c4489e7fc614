// MXFP4 and NVFP4: two e2m1 codes to a byte, with a scale of one byte for each 32 or 16.
#include "core/base/names.h"
#include "core/formats/quantized/schemes.h"

namespace tensorloupe::quantized {
namespace {

constexpr int64_t kMxGroup = 32;
constexpr int64_t kNvGroup = 16;

// gpt-oss gives each group an axis of its own.
CodeRows fp4_rows(const LazyTensor& codes, const LazyTensor& scales, int64_t group, bool has_axis_for_groups) {
  Shape shape = codes.layout.shape;
  if (shape.size() < 2 || (has_axis_for_groups && 2 * shape.back() != group))
    fail("its codes have shape {}", shape_text(shape));
  if (has_axis_for_groups) shape.pop_back();
  shape.back() *= has_axis_for_groups ? group : 2;
  Shape grid = shape;
  grid.back() = divide_up(grid.back(), group);
  expect_shape(scales, "the tensor of scales", grid);
  return {
      .shape = shape, .codes = codes, .bits = 4, .group = group, .scales = scales, .levels = CodeRows::Levels::e2m1};
}

// The groups' scales are themselves codes, with one scale for the tensor or for each expert.
LazyTensor nvfp4_scales(const LazyTensor& codes, const LazyTensor& overall, bool divides) {
  if (codes.dtype != DType::f8_e4m3) fail("its scales are {}", dtype_name(codes.dtype));
  Scaling scaling{codes.layout.shape, codes.layout.shape, divides};
  if (scaling.shape.size() == 3 && overall.layout.count() > 1) scaling.block.front() = 1;
  return scaling(std::array{codes, overall});
}

}  // namespace

LazyTensor as_exponents(LazyTensor scales) {
  if (scales.dtype != DType::u8 && scales.dtype != DType::f8_e8m0) fail("its scales are {}", dtype_name(scales.dtype));
  scales.dtype = DType::f8_e8m0;
  return scales;
}

std::optional<Decoding> match_fp4(const NamedTensor& named, const Model& model) {
  const std::string& name = named.name;
  if ((named.tensor.dtype != DType::u8 && named.tensor.dtype != DType::i8) || named.tensor.layout.count() == 0)
    return std::nullopt;
  const bool has_blocks = name.ends_with("_blocks");
  const std::string weight = has_blocks || name.ends_with("_packed") ? name.substr(0, name.rfind('_')) : name;
  const std::optional<std::string> scales =
      model.first_of({weight + "_scales", weight + "_scale_inv", weight + "_scale",
                      weight.substr(0, weight.rfind('.') + 1) + "scale"});
  if (!scales) return std::nullopt;
  const Markers& markers = model.markers();
  if (const std::optional<std::string> overall = model.first_of({weight + "_scale_2", weight + "_global_scale"})) {
    if (!is_one_of(markers.method, {"", "modelopt", "modelopt_fp4", "compressed-tensors"}))
      fail("its config names the method {}", in_quotes(markers.method));
    const bool divides = overall->ends_with("_global_scale");
    return rows_decoding(weight, "NVFP4", {name, *scales, *overall}, [divides](std::span<const LazyTensor> parts) {
      return fp4_rows(parts[0], nvfp4_scales(parts[1], parts[2], divides), kNvGroup, false);
    });
  }
  const DType scale_type = model.find(*scales)->dtype;
  const bool is_marked = markers.has_fp4_experts || mentions(markers.scheme, {"mxfp4"}) ||
                         (markers.method == "compressed-tensors" && weight != name);
  if (scale_type != DType::f8_e8m0 && (scale_type != DType::u8 || !(has_blocks || is_marked))) return std::nullopt;
  return rows_decoding(weight, "MXFP4", {name, *scales}, [has_blocks](std::span<const LazyTensor> parts) {
    return fp4_rows(parts[0], as_exponents(parts[1]), kMxGroup, has_blocks);
  });
}

}  // namespace tensorloupe::quantized
