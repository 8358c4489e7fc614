// 8-bit weights times a scale for the tensor, each row or each block.
#include <bit>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/host_values.h"
#include "core/formats/quantized/schemes.h"

namespace tensorloupe::quantized {
namespace {

// The scales' shape, with an axis for each of the weight's.
Shape grid_of(const Shape& weight, const LazyTensor& scales) {
  Shape grid = scales.layout.count() == 1 ? Shape{} : scales.layout.shape;
  while (grid.size() > weight.size() && grid.back() == 1) grid.pop_back();
  const bool fits = grid.size() == weight.size() ||
                    (grid.size() < weight.size() && std::equal(grid.begin(), grid.end(), weight.begin()));
  if (!fits) fail("scales of shape {} do not fit {}", shape_text(scales.layout.shape), shape_text(weight));
  grid.resize(weight.size(), 1);
  return grid;
}

// The last block may be partial, so sizes do not divide. Of the powers of two, one at most can fit.
int64_t block_along(int64_t size, int64_t blocks, std::optional<int64_t> stated) {
  if (blocks >= 1 && blocks <= size) {
    const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(size, blocks)));
    for (const int64_t block : {stated.value_or(power), power}) {
      if (divide_up(size, block) == blocks) return blocks == 1 && !stated ? size : block;
    }
    if (size % blocks == 0) return size / blocks;
  }
  fail("{} do not fit an axis of {}", counted(blocks, "scale"), size);
}

Shape block_of(const Shape& weight, const Shape& grid, const Shape& stated) {
  Shape block(weight.size());
  for (size_t axis = 0; axis < weight.size(); ++axis) {
    const size_t from_end = weight.size() - axis;
    block[axis] =
        block_along(weight[axis], grid[axis],
                    from_end <= stated.size() ? std::optional(stated[stated.size() - from_end]) : std::nullopt);
  }
  return block;
}

std::string describe(const Shape& weight, const Shape& grid, const Shape& block, const Shape& stated) {
  if (element_count(grid) == 1) return "one scale";
  if (grid.back() == 1 && std::equal(grid.begin(), grid.end() - 1, weight.begin())) return "a scale per row";
  const Shape shown(block.end() - std::min<int64_t>(std::ssize(block), 2), block.end());
  const bool is_certain = shown == stated || std::ranges::all_of(block, [](int64_t size) { return size == 1; });
  return fmt("a scale per {} block{}", shape_text(shown), is_certain ? "" : ", judging by the shapes");
}

LazyTensor decode(std::span<const LazyTensor> parts, const Shape& stated) {
  const Shape shape = parts[0].layout.shape;
  std::vector<LazyTensor> inputs(parts.begin(), parts.end());
  // MX formats keep their exponents as plain bytes.
  if (inputs[1].dtype == DType::u8) inputs[1].dtype = DType::f8_e8m0;
  if (shape.empty() || info(inputs[1].dtype).encoding.kind != Kind::floating)
    fail("its scales are {}", dtype_name(inputs[1].dtype));
  if (parts.size() > 2) expect_shape(parts[2], "the zero point", parts[1].layout.shape);
  const Shape grid = grid_of(shape, parts[1]);
  const Shape block = block_of(shape, grid, stated);
  return made_on_host(DType::f32, shape, inputs, [=](auto loaded, const Tensor& output) {
    const HostValues<float> code(loaded[0]);
    const HostValues<float> scale(loaded[1]);
    const std::optional<HostValues<float>> zero_point =
        loaded.size() > 2 ? std::optional(HostValues<float>(loaded[2])) : std::nullopt;
    std::vector<int64_t> row_starts(element_count(shape) / shape.back());
    const Layout scales = Layout::dense(grid);
    for (size_t row = 0; row < row_starts.size(); ++row) {
      Index index = unravel(static_cast<int64_t>(row) * shape.back(), shape);
      for (size_t axis = 0; axis < index.size(); ++axis) index[axis] /= block[axis];
      row_starts[row] = scales.offset_of(index);
    }
    write_rows(output, [&](int64_t row, int64_t column) {
      const int64_t at = row_starts[row] + column / block.back();
      const float value = code[row * shape.back() + column];
      return (zero_point ? value - (*zero_point)[at] : value) * scale[at];
    });
  });
}

}  // namespace

std::optional<Decoding> match_scaled(const NamedTensor& named, const Model& model) {
  const Encoding& type = info(named.tensor.dtype).encoding;
  const bool is_fp8 = type.kind == Kind::floating && type.bits == 8 && named.tensor.dtype != DType::f8_e8m0;
  if ((!is_fp8 && named.tensor.dtype != DType::i8) || named.tensor.layout.count() == 0) return std::nullopt;
  // Despite its name, weight_scale_inv multiplies too.
  std::vector<std::string> names{named.name + "_scale_inv", named.name + "_scale"};
  if (is_fp8 && named.name.ends_with("weight")) {
    const std::string layer = named.name.substr(0, named.name.size() - 6);
    names.insert(names.end(), {layer + "scale_weight", layer + "scale"});
  }
  const auto scales = std::ranges::find_if(names, [&](const std::string& name) { return model.find(name) != nullptr; });
  if (scales == names.end()) return std::nullopt;
  if (model.find(named.name + "_g_idx") != nullptr) fail("its groups are reordered by weight_g_idx");

  const Shape& shape = named.tensor.layout.shape;
  const Shape& stated = model.config().block;
  const Shape grid = grid_of(shape, *model.find(*scales));
  Decoding decoding{
      named.name,
      fmt("{} with {}", dtype_name(named.tensor.dtype), describe(shape, grid, block_of(shape, grid, stated), stated)),
      {named.name, *scales},
      [stated](auto parts) { return decode(parts, stated); }};
  if (model.find(named.name + "_zero_point") != nullptr) decoding.parts.push_back(named.name + "_zero_point");
  return decoding;
}

}  // namespace tensorloupe::quantized
