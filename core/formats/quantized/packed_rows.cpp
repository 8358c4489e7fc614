// Integers that are packed along each row: MLX, compressed-tensors, AWQ's GEMV variant and ChatGLM.
#include <cmath>

#include "core/base/names.h"
#include "core/formats/model_config.h"
#include "core/formats/quantized/schemes.h"

namespace tensorloupe::quantized {
namespace {

LazyTensor with_last_axes_swapped(const LazyTensor& tensor) {
  const int rank = tensor.layout.rank();
  if (rank < 2) fail("its zero points have shape {}", shape_text(tensor.layout.shape));
  return apply_view(tensor, View(tensor.layout.shape).swap_axes(rank - 2, rank - 1));
}

CodeRows mlx_rows(std::span<const LazyTensor> parts, int64_t bits, int64_t group, const std::string& mode) {
  Shape shape = parts[0].layout.shape;
  if (shape.empty() || shape.back() * 32 % (bits * group) != 0)
    fail("its rows are not whole groups of {} codes of {}", group, counted(bits, "bit"));
  shape.back() = shape.back() * 32 / bits / group;
  for (const LazyTensor& part : parts.subspan(1)) expect_shape(part, &part == &parts[1] ? "scales" : "biases", shape);
  shape.back() *= group;
  CodeRows rows{.shape = shape, .codes = parts[0], .bits = static_cast<int>(bits), .group = group, .scales = parts[1]};
  if (mode == "affine") {
    rows.biases = parts[2];
    return rows;
  }
  rows.levels = bits == 4 ? CodeRows::Levels::e2m1 : CodeRows::Levels::e4m3;
  rows.scales = as_exponents(parts[1]);
  if (mode == "nvfp4") rows.scales->dtype = DType::f8_e4m3;
  return rows;
}

// Kept in a tensor of its own.
Shape stated_shape(const LazyTensor& stated, const Shape& words) {
  expect_shape(stated, "weight_shape", {std::ssize(words)});
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(words); ++axis) {
    const double size = value_at(stated, {axis});
    if (std::isnan(size) || size < 1 || size > INT32_MAX) fail("its weight_shape holds {}", size);
    shape.push_back(static_cast<int64_t>(size));
  }
  if (shape.size() < 2 || !std::equal(shape.begin(), shape.end() - 1, words.begin()))
    fail("its weight_shape is {}, but its words are {}", shape_text(shape), shape_text(words));
  return shape;
}

// The one among those that the config names which fits.
int64_t only_fitting(const std::set<int64_t>& candidates, const std::function<bool(int64_t)>& fits,
                     std::string_view what) {
  if (std::ranges::count_if(candidates, fits) != 1) fail("its shapes and config do not settle its {}", what);
  return *std::ranges::find_if(candidates, fits);
}

}  // namespace

std::optional<Decoding> match_mlx(const NamedTensor& named, const Model& model) {
  constexpr std::string_view kSuffix = "weight";
  const Markers& markers = model.markers();
  if (markers.method != "mlx" || named.tensor.dtype != DType::u32 || !named.name.ends_with(kSuffix))
    return std::nullopt;
  const std::string layer = named.name.substr(0, named.name.size() - kSuffix.size());
  const auto own = markers.mlx_layers.find(layer);
  const Markers::MlxLayer settings =
      own != markers.mlx_layers.end()
          ? own->second
          : Markers::MlxLayer{markers.bits.value_or(0), markers.group_size.value_or(0), markers.variant};
  const auto [bits, group, stated_mode] = settings;
  const std::string mode = stated_mode.empty() ? "affine" : stated_mode;
  if (bits < 2 || bits > 8 || group < 1) fail("its config does not give both the bits and the group size");
  const bool is_float = (bits == 4 && is_one_of(mode, {"mxfp4", "nvfp4"})) || (bits == 8 && mode == "mxfp8");
  if (mode != "affine" && !is_float)
    fail("there is no decoder for the mode {} with {}", in_quotes(mode), counted(bits, "bit"));
  std::vector parts{named.name, layer + "scales"};
  if (mode == "affine") parts.push_back(layer + "biases");
  return rows_decoding(
      named.name, mode == "affine" ? fmt("MLX, {} bits, groups of {}", bits, group) : "MLX " + mode, parts,
      [settings, mode](auto given) { return mlx_rows(given, settings.bits, settings.group_size, mode); });
}

std::optional<Decoding> match_compressed_tensors(const NamedTensor& named, const Model& model) {
  if (!named.name.ends_with("weight_packed") || named.tensor.dtype != DType::i32) return std::nullopt;
  const Markers& markers = model.markers();
  if (!is_one_of(markers.method, {"", "compressed-tensors"}))
    fail("its config names the method {}", in_quotes(markers.method));
  const std::string weight = named.name.substr(0, named.name.rfind('_'));
  std::vector names{named.name, weight + "_scale", weight + "_shape"};
  const std::vector<LazyTensor> parts = model.parts_of({.parts = names});
  const Shape& words = named.tensor.layout.shape;
  const Shape shape = stated_shape(parts[2], words);
  const int64_t columns = shape.back();
  const auto bits = static_cast<int>(only_fitting(
      markers.integer_bits.empty() ? std::set<int64_t>{4, 8} : markers.integer_bits,
      [&](int64_t each) { return each <= 8 && divide_up(columns * each, 32) == words.back(); }, "bits"));
  const int64_t rows = element_count(shape) / columns;
  const int64_t groups = parts[1].layout.count() / rows;
  std::set<int64_t> sizes;
  for (const Shape& block : markers.blocks) sizes.insert(block.back());
  if (groups > 0 && sizes.empty() && columns % groups == 0) sizes.insert(columns / groups);
  const int64_t group =
      groups == 1 ? columns
                  : only_fitting(sizes, [&](int64_t each) { return divide_up(columns, each) == groups; }, "groups");
  const auto place_of = [&](const char* suffix) -> size_t {
    if (model.find(weight + suffix) == nullptr) return 0;
    names.push_back(weight + suffix);
    return names.size() - 1;
  };
  const size_t zeros = place_of("_zero_point");
  const size_t order = place_of("_g_idx");
  const auto describe = [=](std::span<const LazyTensor> given) {
    const auto middle = static_cast<float>(1 << (bits - 1));
    CodeRows result{.shape = shape,
                    .codes = given[0],
                    .bits = bits,
                    .group = group,
                    .scales = given[1],
                    .usual_zero_point = middle};
    if (order != 0) result.group_of_column = given[order];
    if (zeros == 0) return result;
    // They are packed down the columns, and offset like the codes.
    const LazyTensor packed = with_last_axes_swapped(given[zeros]);
    Shape turned = packed.layout.shape;
    if (packed.dtype != DType::i32 || turned.back() != divide_up(shape[shape.size() - 2] * bits, 32))
      fail("its zero points are {} {}", dtype_name(packed.dtype), shape_text(given[zeros].layout.shape));
    turned.back() = shape[shape.size() - 2];
    result.zero_points = with_last_axes_swapped(CodeRows{turned, packed, bits, turned.back()}.values());
    return result;
  };
  Decoding decoding =
      rows_decoding(weight, fmt("compressed-tensors, {} bits, groups of {}", bits, group), names, describe);
  decoding.factor_part = 1;
  decoding.tuned_bits = bits;
  decoding.group = group;
  return decoding;
}

std::optional<Decoding> match_awq_gemv(const NamedTensor& named, const Model& model) {
  constexpr std::string_view kSuffix = "qweight";
  const Markers& markers = model.markers();
  if (!named.name.ends_with(kSuffix) || markers.method != "awq" || markers.variant != "gemv") return std::nullopt;
  if (markers.bits != 4 || markers.group_size < 1) fail("its config does not give 4 bits and a group size");
  const std::string layer = named.name.substr(0, named.name.size() - kSuffix.size());
  const int64_t group = markers.group_size.value_or(1);
  const auto describe = [group](std::span<const LazyTensor> parts) {
    const Shape& words = parts[0].layout.shape;
    const Shape& padded = parts[2].layout.shape;
    if (parts[0].dtype != DType::i32 || words.size() != 2 || padded.size() != 2)
      fail("its codes have shape {}", shape_text(words));
    const Shape grid{words[0], divide_up(8 * words[1], group)};
    expect_shape(parts[1], "qzeros", {words[0], padded[1] / 8});
    return CodeRows{.shape = {words[0], 8 * words[1]},
                    .codes = parts[0],
                    .bits = 4,
                    .group = group,
                    .scales = apply_view(parts[2], View(padded).slice(1, 0, grid[1])),
                    .zero_points = CodeRows{grid, parts[1], 4, grid[1]}.values()};
  };
  Decoding decoding = rows_decoding(layer + "weight", fmt("AWQ GEMV, 4 bits, groups of {}", group),
                                    {named.name, layer + "qzeros", layer + "scales"}, describe);
  decoding.tuned_bits = 4;
  decoding.group = group;
  return decoding;
}

CodeRows signed_nibbles(const LazyTensor& codes, const LazyTensor& row_scales, bool is_high_first) {
  const Shape& bytes = codes.layout.shape;
  if (bytes.size() != 2 || element_size(codes.dtype) != 1)
    fail("its codes are {} {}", dtype_name(codes.dtype), shape_text(bytes));
  return {.shape = {bytes[0], 2 * bytes[1]},
          .codes = codes,
          .bits = 4,
          .group = 2 * bytes[1],
          .scales = row_scales,
          .levels = CodeRows::Levels::twos_complement,
          .is_high_first = is_high_first};
}

std::optional<Decoding> match_chatglm(const NamedTensor& named, const Model& model) {
  if (model.markers().method != "chatglm" || model.markers().bits != 4 || named.tensor.dtype != DType::i8)
    return std::nullopt;
  return rows_decoding(named.name, "ChatGLM, 4 bits", {named.name, named.name + "_scale"},
                       [](auto parts) { return signed_nibbles(parts[0], parts[1], true); });
}

}  // namespace tensorloupe::quantized
