#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "tensorloupe/array.h"
#include "tensorloupe/matrix.h"

// nlohmann/json conversions. Bytes are a binary value, or the {"bytes": [...]} object that it becomes as text.
// Reading keeps the target's device, and leaves the target as it was if it fails.
namespace tensorloupe {
namespace detail {

std::vector<uint8_t> bytes_from_json(const nlohmann::json& json, int64_t element_bytes);
nlohmann::json matrix_to_json(const UntypedMatrix& matrix);
// On the host. Bare bytes take the shape and order of `target`.
Tensor matrix_from_json(const nlohmann::json& json, DType dtype, const UntypedMatrix& target);

}  // namespace detail

// A buffer is its bytes alone, as tiny-cuda-nn's GPUMemory is.
template <class T>
void to_json(nlohmann::json& json, const Buffer<T>& buffer) {
  std::vector<uint8_t> bytes(buffer.size() * sizeof(T));
  buffer.copy_to({reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)});
  json = nlohmann::json::binary(std::move(bytes));
}

template <class T>
void from_json(const nlohmann::json& json, Buffer<T>& buffer) {
  const std::vector<uint8_t> bytes = detail::bytes_from_json(json, sizeof(T));
  const size_t count = bytes.size() / sizeof(T);
  buffer.resize({static_cast<int64_t>(count)});
  buffer.copy_from({reinterpret_cast<const T*>(bytes.data()), count});
}

// A matrix is {"dtype", "shape", "layout", "data"}, as in the "tensors" of our JSON files.
template <class T, Order kOrder>
void to_json(nlohmann::json& json, const Matrix<T, kOrder>& matrix) {
  json = detail::matrix_to_json(matrix);
}

// Keeps the matrix's order, unless that is dynamic and it is still 0×0. Another shape resizes it, so it must then own
// its memory. Also takes bare bytes.
template <class T, Order kOrder>
  requires(!std::is_const_v<T>)
void from_json(const nlohmann::json& json, Matrix<T, kOrder>& matrix) {
  const Tensor source = detail::matrix_from_json(json, kDTypeOf<T>, matrix);
  const Shape& shape = source.layout.shape;
  const Order stored = source.layout.nearest_order();
  if (kOrder == Order::dynamic && matrix.rows() == 0 && matrix.columns() == 0 && stored != matrix.order()) {
    matrix = Matrix<T, kOrder>(matrix.device(), shape[0], shape[1], stored);
  } else if (shape != Shape{matrix.rows(), matrix.columns()}) {
    matrix.resize(shape[0], shape[1]);
  }
  copy_tensor(source, matrix.tensor());
}

}  // namespace tensorloupe
