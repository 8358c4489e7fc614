// ComfyUI's layers that are more than codes and scales: rotated ones, and MXFP8 with its scales in tiles.
#include <bit>
#include <cmath>

#include "core/base/text.h"
#include "core/formats/quantized/schemes.h"
#include "core/formats/stored_elements.h"
#include "core/store/products.h"
#include "core/store/rebuilds.h"

namespace tensorloupe::quantized {
namespace {

// Kronecker factors of (ones - 2 × antidiagonal) / 2. It is its own inverse.
LazyTensor hadamard_matrix(int64_t side) {
  std::vector<double> values;
  values.reserve(side * side);
  for (int64_t cell = 0; cell < side * side; ++cell) {
    const auto apart = static_cast<uint64_t>((cell / side) ^ (cell % side));
    const int negative_factors = std::popcount(apart & (apart >> 1) & 0x5555);
    values.push_back((negative_factors % 2 == 0 ? 1 : -1) / std::sqrt(static_cast<double>(side)));
  }
  return converted(parsed_elements(std::move(values), {side, side}, false), DType::f32);
}

LazyTensor rotated_back(const LazyTensor& weight, int64_t side) {
  constexpr int64_t kWidest = 1024;
  const Shape& shape = weight.layout.shape;
  if (side < 4 || side > kWidest || !std::has_single_bit<uint64_t>(side) || std::countr_zero<uint64_t>(side) % 2 != 0 ||
      shape.size() != 2 || shape.back() % side != 0)
    fail("shape {} cannot be rotated in groups of {}", shape_text(shape), side);
  // Every layer has the same.
  static std::mutex mutex;
  static std::map<int64_t, LazyTensor> matrices;
  const std::scoped_lock lock(mutex);
  if (!matrices.contains(side)) matrices[side] = hadamard_matrix(side);
  const LazyTensor turned =
      lazy_product(apply_view(weight, View(shape).reshape({-1, side})), matrices[side], 1, DType::f32);
  return apply_view(turned, View(turned.layout.shape).reshape(shape));
}

// In each tile of 128×4, (r, c) is byte r % 32 × 16 + r / 32 × 4 + c.
CodeRows mxfp8_rows(std::span<const LazyTensor> parts) {
  const Shape& shape = parts[0].layout.shape;
  if (shape.size() != 2 || parts[0].dtype != DType::f8_e4m3)
    fail("its codes are {} {}", dtype_name(parts[0].dtype), shape_text(shape));
  const int64_t groups = divide_up(shape[1], 32);
  const Shape tiles{divide_up(shape[0], 128), divide_up(groups, 4)};
  const Shape padded{128 * tiles[0], 4 * tiles[1]};
  expect_shape(parts[1], "weight_scale", padded);
  View untiled(padded);
  untiled.reshape({tiles[0], tiles[1], 32, 4, 4})
      .permute({0, 3, 2, 1, 4})
      .reshape(padded)
      .slice(0, 0, shape[0])
      .slice(1, 0, groups);
  return {.shape = shape,
          .codes = parts[0],
          .bits = 8,
          .group = 32,
          .scales = apply_view(as_exponents(parts[1]), untiled),
          .levels = CodeRows::Levels::e4m3};
}

}  // namespace

std::optional<Decoding> match_comfy(const NamedTensor& named, const Model& model, const LayerMarker& marker) {
  const std::vector parts{named.name, named.name + "_scale"};
  if (marker.format == "mxfp8") return rows_decoding(named.name, marker.scheme, parts, mxfp8_rows);
  if (marker.rotated_group == 0) return std::nullopt;
  std::optional<Decoding> decoding =
      marker.format == "convrot_w4a4"
          ? rows_decoding(named.name, "", parts, [](auto given) { return signed_nibbles(given[0], given[1], false); })
          : match_scaled(named, model);
  if (!decoding) fail("its scales are missing");
  decoding->scheme = fmt("{}, rotated in groups of {}", marker.scheme, marker.rotated_group);
  decoding->decode = [scaled = decoding->decode, side = marker.rotated_group](auto given) {
    return rotated_back(scaled(given), side);
  };
  decoding->terms_at = nullptr;  // Each value comes from a whole group of codes.
  decoding->is_rotated = true;
  return decoding;
}

}  // namespace tensorloupe::quantized
