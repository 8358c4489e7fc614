// Codes times a scale for the tensor, each row or each block.
#include <bit>

#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/compute/element_jobs.h"
#include "core/compute/quantized.h"
#include "core/formats/quantized/schemes.h"
#include "core/formats/quantized/unpacking.h"

namespace tensorloupe::quantized {
namespace {

// The scales' shape, with an axis for each of the weight's.
Shape grid_of(const Shape& weight, const LazyTensor& scales) {
  Shape grid = scales.layout.count() == 1 ? Shape{} : scales.layout.shape;
  // ModelOpt gives each axis of blocks another, of size 1.
  if (weight.size() == 2 && grid.size() == 4 && grid[1] == 1) grid.erase(grid.begin() + 1);
  while (grid.size() > weight.size() && grid.back() == 1) grid.pop_back();
  const bool fits = grid.size() == weight.size() ||
                    (grid.size() < weight.size() && std::equal(grid.begin(), grid.end(), weight.begin()));
  if (!fits) fail("scales of shape {} do not fit {}", shape_text(scales.layout.shape), shape_text(weight));
  grid.resize(weight.size(), 1);
  return grid;
}

Shape grid_for(Shape shape, const Shape& block) {
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = divide_up(shape[axis], block[axis]);
  return shape;
}

// The last block may be partial, so sizes do not divide. Of the powers of two, one at most can fit.
int64_t likely_block(int64_t size, int64_t blocks) {
  if (blocks == 1) return size;
  if (blocks > 1 && blocks <= size) {
    const auto power = static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(size, blocks)));
    if (divide_up(size, power) == blocks) return power;
    if (size % blocks == 0) return size / blocks;
  }
  fail("{} do not fit an axis of {}", counted(blocks, "scale"), size);
}

struct Blocks {
  Shape block;
  bool is_guessed;
};

Blocks blocks_of(const Shape& shape, const Shape& grid, const Markers& markers) {
  for (Shape block : markers.blocks) {
    if (shape.size() < block.size()) continue;
    block.insert(block.begin(), shape.size() - block.size(), 1);
    if (grid_for(shape, block) == grid) return {block, false};
  }
  Blocks found{shape, false};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    found.block[axis] = likely_block(shape[axis], grid[axis]);
    found.is_guessed = found.is_guessed || (grid[axis] != 1 && grid[axis] != shape[axis]);
  }
  if ((found.is_guessed && !markers.blocks.empty()) || (markers.has_only_blocks && element_count(grid) > 1))
    fail("its config gives blocks of {}, which scales of shape {} contradict", shape_text(markers.blocks.front()),
         shape_text(grid));
  return found;
}

void check_markers(DType codes, DType scales, const Markers& markers) {
  if (!is_one_of(markers.method, {"", "fp8", "fbgemm_fp8", "mxfp8", "w8a8_fp8", "w8a8_int8", "compressed-tensors",
                                  "modelopt", "quark", "chatglm", "quanto", "torchao"}))
    fail("its config names the method {}", in_quotes(markers.method));
  if (markers.bits.value_or(8) != 8)
    fail("its config says {}, so a byte is not one code", counted(*markers.bits, "bit"));
  const bool has_exponents = scales == DType::u8 || scales == DType::f8_e8m0;
  if (codes == DType::i8 && (has_exponents || markers.has_fp4_experts || mentions(markers.method, {"fp8"})))
    fail("its bytes are typed i8, but go with the scales or the config of floating-point codes");
}

}  // namespace

LazyTensor Scaling::operator()(std::span<const LazyTensor> parts) const {
  expect_shape(parts[0], "the tensor of codes", shape);
  std::vector<LazyTensor> inputs(parts.begin(), parts.end());
  if (inputs[1].dtype == DType::u8) inputs[1] = as_exponents(inputs[1]);
  if (info(inputs[1].dtype).encoding.kind != Kind::floating) fail("its scales are {}", dtype_name(inputs[1].dtype));
  const Layout scales = Layout::dense(grid_for(shape, block));
  for (const LazyTensor& part : parts.subspan(1)) {
    if (part.layout.count() != scales.count())
      fail("it needs {} and as many zero points, if any", counted(scales.count(), "scale"));
  }
  for (LazyTensor& part : std::span(inputs).subspan(1))
    part = apply_view(part, View(part.layout.shape).reshape(scales.shape));
  return unpacked_by_boxes(shape, inputs, [*this](std::span<const Tensor> stored, const Slab& box, const Tensor& out) {
    const Device device = out.device();
    const Tensor codes = slab_in_memory(stored[0], box, device);
    cast_elements(on_device(is_block_type(codes.dtype) ? decoded(codes) : codes, device), out);
    Slab grid = box;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      grid.origin[axis] /= block[axis];
      grid.shape[axis] = divide_up(box.origin[axis] + box.shape[axis], block[axis]) - grid.origin[axis];
    }
    const Tensor scale = floats_of(stored[1], grid, device);
    const Tensor zero_point = stored.size() > 2 ? floats_of(stored[2], grid, device) : scale;
    const Layout among_scales = Layout::dense(grid.shape);
    std::vector<int64_t> row_starts{-grid.origin.back()};
    for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
      std::vector<int64_t> finer;
      finer.reserve(row_starts.size() * box.shape[axis]);
      for (const int64_t start : row_starts) {
        for (int64_t i = box.origin[axis]; i < box.origin[axis] + box.shape[axis]; ++i)
          finer.push_back(start + (i / block[axis] - grid.origin[axis]) * among_scales.strides[axis]);
      }
      row_starts = std::move(finer);
    }
    const Storage starts = upload(device, std::as_bytes(std::span(row_starts)));
    const int64_t run = run_length(device);
    run_job(device, {ScaleJob{floats_in(out), box.shape.back(), box.origin.back(), run, block.back(),
                              reinterpret_cast<const int64_t*>(starts.data()), floats_in(scale),
                              stored.size() > 2 ? floats_in(zero_point) : nullptr, divides, factor},
                     std::ssize(row_starts) * divide_up(box.shape.back(), run), run});
  });
}

std::string Scaling::text() const {
  const Shape grid = grid_for(shape, block);
  if (element_count(grid) == 1) return "one scale";
  if (grid == shape) return "a scale per value";
  if (grid.back() == 1 && std::equal(grid.begin(), grid.end() - 1, shape.begin())) return "a scale per row";
  return fmt("a scale per {} block", shape_text({block.end() - std::min<int64_t>(std::ssize(block), 2), block.end()}));
}

std::string Scaling::terms_at(std::span<const LazyTensor> parts, const Index& index) const {
  Index cell = index;
  for (size_t axis = 0; axis < cell.size(); ++axis) cell[axis] /= block[axis];
  const int64_t position = Layout::dense(grid_for(shape, block)).offset_of(cell);
  const auto of_block = [&](const LazyTensor& part) { return value_at(part, unravel(position, part.layout.shape)); };
  return terms_text(value_at(parts[0], index), parts.size() > 2 ? of_block(parts[2]) : 0,
                    of_block(parts[1].dtype == DType::u8 ? as_exponents(parts[1]) : parts[1]), divides);
}

std::optional<Decoding> match_scaled(const NamedTensor& named, const Model& model) {
  const Encoding& type = info(named.tensor.dtype).encoding;
  const bool is_fp8 = type.kind == Kind::floating && type.bits == 8;
  if (!is_fp8 && named.tensor.dtype != DType::i8) return std::nullopt;
  // Despite its name, weight_scale_inv multiplies too, unless the config says otherwise.
  std::vector<std::string> names{named.name + "_scale_inv", named.name + "_scale"};
  if (is_fp8 && named.name.ends_with("weight")) {
    const std::string layer = named.name.substr(0, named.name.size() - 6);
    names.insert(names.end(), {layer + "scale_weight", layer + "scale", layer + "qscale_weight"});
  }
  // quanto and torchao.
  std::string weight = named.name;
  if (weight.ends_with("._data")) {
    weight.resize(weight.rfind('.'));
    names.push_back(weight + "._scale");
  } else if (is_fp8 && weight.ends_with("_weight_qdata")) {
    weight.resize(weight.rfind("_weight_qdata"));
    names.push_back(weight + "_weight_scale");
    weight += "weight";
  }
  const std::optional<std::string> name = model.first_of(names);
  if (!name) return std::nullopt;
  const LazyTensor& scales = *model.find(*name);
  const Markers& markers = model.markers();
  check_markers(named.tensor.dtype, scales.dtype, markers);

  const Shape& shape = named.tensor.layout.shape;
  const auto [block, is_guessed] = blocks_of(shape, grid_of(shape, scales), markers);
  const Scaling scaling{shape, block, markers.divides_by_scales};
  Decoding decoding{weight,
                    fmt("{} {} {}{}", dtype_name(named.tensor.dtype), scaling.divides ? "over" : "with", scaling.text(),
                        is_guessed ? ", judging by the shapes" : ""),
                    {named.name, *name},
                    scaling,
                    scaling.divides ? std::nullopt : std::optional<size_t>(1)};
  decoding.terms_at = std::bind_front(&Scaling::terms_at, scaling);
  if (model.find(named.name + "_zero_point") != nullptr) decoding.parts.push_back(named.name + "_zero_point");
  return decoding;
}

std::optional<Decoding> match_ggml_scale(const NamedTensor& named, const Model& model) {
  constexpr std::string_view kSuffix = "weight";
  if (named.tensor.dtype != DType::nvfp4 || !named.name.ends_with(kSuffix) || named.tensor.layout.count() == 0)
    return std::nullopt;
  const std::string name = named.name.substr(0, named.name.size() - kSuffix.size()) + "scale";
  const LazyTensor* scales = model.find(name);
  if (scales == nullptr) return std::nullopt;
  Scaling scaling{named.tensor.layout.shape, named.tensor.layout.shape};
  const bool is_per_expert = scaling.shape.size() == 3 && scales->layout.count() > 1;
  if (is_per_expert) scaling.block.front() = 1;
  return Decoding{.name = named.name,
                  .scheme = fmt("nvfp4 times {}", is_per_expert ? "a scale per expert" : "one scale"),
                  .parts = {named.name, name},
                  .decode = scaling,
                  .factor_part = 1,
                  .terms_at = std::bind_front(&Scaling::terms_at, scaling)};
}

}  // namespace tensorloupe::quantized
