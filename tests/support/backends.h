#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/tensor/encoding.h"
#include "core/tensor/view.h"
#include "tensorloupe/error.h"

namespace tensorloupe::test {

// Runs once on each back end. Without a GPU, the CUDA run is skipped.
class OnEachBackend : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (device() == Device::cuda && !cuda_status().available) GTEST_SKIP() << cuda_status().detail;
  }
  static Device device() { return GetParam(); }
};

#define RUN_ON_EACH_BACKEND(Suite)                                                      \
  INSTANTIATE_TEST_SUITE_P(Backends, Suite, testing::Values(Device::cpu, Device::cuda), \
                           [](const auto& run) { return run.param == Device::cpu ? "cpu" : "cuda"; })

template <class Action>
testing::AssertionResult fails_with(Action action, std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

#define EXPECT_FAILS(expression, words) EXPECT_TRUE(fails_with([&] { static_cast<void>(expression); }, words))

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t least, int64_t most) { return std::uniform_int_distribution<int64_t>(least, most)(engine_); }
  uint64_t bits() { return engine_(); }
  double normal() { return std::normal_distribution<double>()(engine_); }

  Shape shape(int most_rank, int64_t most_size) {
    Shape result(between(0, most_rank));
    for (int64_t& size : result) size = between(1, most_size);
    return result;
  }

  // Slices with any step, then a permutation. The rank stays.
  View view(const Shape& source) {
    View result(source);
    for (int axis = 0; axis < result.rank(); ++axis) {
      const int64_t step = between(0, 2) == 0 ? between(2, 3) : 1;
      const int64_t start = between(0, 1) * between(0, source[axis] / 3);
      result.slice(axis, start, (source[axis] - start + step - 1) / step, step);
      if (between(0, 3) == 0) result.flip(axis);
    }
    std::vector<int> axes(source.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, engine_);
    return result.permute(axes);
  }

 private:
  std::mt19937_64 engine_;
};

inline Tensor copied_to(const Tensor& tensor, Device device) {
  return {copy_storage(tensor.storage, device), tensor.dtype, tensor.layout};
}
inline Tensor viewed(const Tensor& tensor, const View& view) {
  return tensor.with_layout(view.resolve(tensor.layout).front());
}

template <class Make>
Tensor generated(Device device, DType dtype, const Shape& shape, Make make) {
  const Tensor host = allocate_tensor(Device::cpu, dtype, shape);
  for (int64_t i = 0; i < element_count(shape); ++i)
    Element(make(i)).store(host.storage.data() + i * element_size(dtype));
  return copied_to(host, device);
}

inline Tensor tensor_of(Device device, DType dtype, const std::vector<double>& values) {
  return generated(device, dtype, {std::ssize(values)}, [&](int64_t i) { return Element::nearest(dtype, values[i]); });
}

// Ordinary values, with now and then any bit pattern, or a NaN, an infinity or a zero.
inline Tensor random_tensor(Device device, DType dtype, const Shape& shape, Random& random, bool with_specials) {
  const Encoding& type = info(dtype).encoding;
  return generated(device, dtype, shape, [&](int64_t) {
    const int64_t dice = with_specials ? random.between(0, 999) : 999;
    if (dice < 4) return Element::nearest(dtype, std::array{kNaN, kInfinity, -kInfinity, -0.0}[dice]);
    if (type.bits <= 8 && with_specials) return Element{dtype, random.bits() & low_mask(type.bits)};
    return Element::nearest(dtype, dtype == DType::f8_e8m0 ? std::exp(random.normal()) : 3 * random.normal() + 1);
  });
}

inline DType any_type(Random& random) {
  return all_dtypes()[random.between(0, static_cast<int64_t>(DType::boolean))].dtype;
}

// The naive model: one element at a time, by the address formula.
inline std::vector<Element> elements_of(const Tensor& tensor) {
  const Storage host = copy_storage(tensor.storage, Device::cpu);
  std::vector<Element> elements(tensor.layout.count());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    elements[i] = Element::load(tensor.dtype, host.data() + tensor.layout.offset_of(unravel(i, tensor.layout.shape)) *
                                                                element_size(tensor.dtype));
  }
  return elements;
}

inline std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  for (const Element element : elements_of(tensor)) values.push_back(element.value());
  return values;
}

inline testing::AssertionResult is_close(double actual, double expected, double tolerance) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected)) || std::abs(actual - expected) <= tolerance)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " is not within " << tolerance << " of " << expected;
}

}  // namespace tensorloupe::test
