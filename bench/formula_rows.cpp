#include <cmath>
#include <random>

#include "bench/rows.h"
#include "core/analysis/file_scope.h"
#include "core/base/text.h"
#include "core/compute/initializers.h"
#include "core/compute/picking.h"
#include "core/derive/singular_values.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe::bench {
namespace {

constexpr int64_t kMatrixSide = 4096;
constexpr int kChecks = 20;

class FormulaRows {
 public:
  FormulaRows(Device device, DType dtype, int64_t side) : device_(device), dtype_(dtype), side_(side) {
    for (const char* name : {"u", "v", "w"}) {
      const Tensor& tensor = tensors_.emplace_back(allocate_tensor(device, dtype, {side, side}));
      Pcg32 generator(tensors_.size());
      fill(tensor, plan_fill(Init::normal, dtype, tensor.layout.shape, generator));
      file_.tensors.push_back({name, {LazyStorage::held(tensor.storage), dtype, tensor.layout}});
    }
  }

  // From the text to the values. due(row, column) is what one of them should be.
  void time(Milliseconds& times, std::string_view row, std::string_view formula,
            const std::function<double(int64_t, int64_t)>& due) {
    FileScope scope;
    scope.add("a", file_);
    scope.set_home("a");
    TensorCache cache(device_, INT64_MAX);
    const auto compute = [&] { return cache.open(derive(formula, scope).tensor, TensorCache::Use::in_passing); };
    times[fmt("{} {}", row, dtype_name(dtype_))] = median_milliseconds(device_ == Device::cuda ? 21 : 3, compute);
    const Tensor result = compute();
    for (int i = 0; i < kChecks; ++i) {
      const Index at{static_cast<int64_t>(engine_() % side_), static_cast<int64_t>(engine_() % side_)};
      const double expected = due(at[0], at[1]);
      const double found = read_element(result, {at.begin(), at.begin() + result.layout.rank()}).value();
      require(std::abs(found - expected) <= (result.dtype == DType::bf16 ? 1e-2 : 1e-3) * (1 + std::abs(expected)),
              row);
    }
  }

  double at(size_t tensor, int64_t row, int64_t column) const {
    return read_element(tensors_[tensor], {row, column}).value();
  }

  std::vector<double> line(size_t tensor, int axis, int64_t index) const {
    std::vector<int64_t> positions(side_);
    for (int64_t i = 0; i < side_; ++i) positions[i] = axis == 0 ? index * side_ + i : i * side_ + index;
    return values_at(tensors_[tensor], positions);
  }

  const Tensor& first() const { return tensors_.front(); }

 private:
  Device device_;
  DType dtype_;
  int64_t side_;
  std::vector<Tensor> tensors_;
  TensorFile file_;
  std::mt19937_64 engine_{1};
};

double dot_product(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void time_chains(Milliseconds& times, Device device, DType dtype, int64_t side) {
  FormulaRows rows(device, dtype, side);
  const auto merged = [&](int64_t r, int64_t c) {
    return rows.at(0, r, c) + 0.3 * (rows.at(1, r, c) - rows.at(2, r, c));
  };
  rows.time(times, "merge", fmt("(u + 0.3 * (v - w)).astype({})", dtype_name(dtype)), merged);
  rows.time(times, "long chain", "where(u > 0, log(abs(v) + 1), exp(u)) * v", [&](int64_t r, int64_t c) {
    return (rows.at(0, r, c) > 0 ? std::log(std::abs(rows.at(1, r, c)) + 1) : std::exp(rows.at(0, r, c))) *
           rows.at(1, r, c);
  });
  rows.time(times, "broadcast", "(u - v[0]) * w[:, :1]",
            [&](int64_t r, int64_t c) { return (rows.at(0, r, c) - rows.at(1, 0, c)) * rows.at(2, r, 0); });
  for (const int axis : {0, 1}) {
    rows.time(times, axis == 0 ? "row norms" : "column norms", fmt("norm(u, axis={})", 1 - axis),
              [&](int64_t index, int64_t) {
                return std::sqrt(dot_product(rows.line(0, axis, index), rows.line(0, axis, index)));
              });
  }
  const Tensor spare = allocate_tensor(device, dtype, {side, side});
  times[fmt("copy {}", dtype_name(dtype))] = median_milliseconds(11, [&] {
    backend_for(device).copy_bytes(spare.storage.data(), rows.first().storage.data(), spare.storage.bytes);
  });
}

}  // namespace

Milliseconds time_formulas(Device device, int64_t side) {
  Milliseconds times;
  for (const DType dtype : {DType::f32, DType::bf16}) time_chains(times, device, dtype, side);
  for (const DType dtype : {DType::f32, DType::bf16, DType::f64}) {
    FormulaRows rows(device, dtype, kMatrixSide);
    rows.time(times, "product", "u @ v",
              [&](int64_t r, int64_t c) { return dot_product(rows.line(0, 0, r), rows.line(1, 1, c)); });
  }
  return times;
}

Milliseconds time_spectrum(Device device, const std::filesystem::path& file) {
  TensorCache cache(device);
  const Tensor matrix = cache.open(open_tensor_file(file).tensors.front().tensor);
  return {{"spectrum", median_milliseconds(device == Device::cuda ? 5 : 1, [&] { singular_values(matrix); })}};
}

}  // namespace tensorloupe::bench
