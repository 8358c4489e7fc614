#include <atomic>
#include <cstring>

#include "core/analysis/compare/alignment.h"
#include "core/analysis/compare/difference.h"
#include "core/analysis/compare/explain.h"
#include "core/analysis/quantize/quantizing.h"
#include "core/analysis/repair.h"
#include "core/compute/stretches.h"
#include "core/store/edits.h"
#include "core/store/rebuilds.h"
#include "core/store/tensor_cache.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

TEST(Stretches, TheBoxesHoldEachElementOfTheStretchOnce) {
  Random random(3);
  for (int trial = 0; trial < 500; ++trial) {
    const Shape shape = random.shape(4, 6);
    const Layout layout = random.view(shape).resolve(Layout::dense(shape)).front();
    const int64_t first = random.between(0, element_count(shape) - 1);
    const int64_t end = random.between(first, element_count(shape));
    std::vector<int64_t> expected;
    for (int64_t i = 0; i < layout.count(); ++i) {
      const int64_t offset = layout.offset_of(unravel(i, layout.shape));
      if (offset >= first && offset < end) expected.push_back(i);
    }
    std::vector<int64_t> found;
    for_each_box({{nullptr, 2 * (end - first)}, 2 * first}, DType::i16, layout,
                 [&](const Slab& box, const Tensor& part) {
                   EXPECT_EQ(part.layout.offset + first, layout.offset_of(box.origin));
                   for (int64_t i = 0; i < part.layout.count(); ++i)
                     found.push_back(box.whole_position(i, layout.shape));
                 });
    std::ranges::sort(found);
    ASSERT_EQ(found, expected) << trial;
  }
}

// Loading a tensor whole is held against naive models elsewhere.
class Streams : public OnEachBackend {
 protected:
  static constexpr int64_t kBudget = 4096;

  LazyTensor in_a_file(const Tensor& host, bool is_seekable = true) {
    const SeekableSource source{[this, storage = host.storage](int64_t offset, std::span<std::byte> out) {
      if (is_gone) throw Error("gone");
      std::memcpy(out.data(), storage.data() + offset, out.size());
    }};
    const ByteSource from_the_start = [source] { return source(); };
    return {LazyStorage::read(host.storage.bytes, is_seekable ? ByteSource(source) : from_the_start, "file"),
            host.dtype, host.layout};
  }

  static std::vector<std::byte> bytes_of(const Storage& storage) {
    const Storage host = copy_storage(storage, Device::cpu);
    return {host.data(), host.data() + host.bytes};
  }

  static void expect_same_when_streamed(const LazyTensor& tensor, Random& random) {
    const std::vector<std::byte> expected = bytes_of(TensorCache(Device::cpu).open(tensor).storage);
    TensorCache small(device(), TensorCache::Limits{0, kBudget});
    const Storage streamed = small.open(tensor).storage;
    ASSERT_TRUE(is_streamed(streamed));
    std::vector<std::byte> found(expected.size());
    for (int64_t done = 0, length = 0; done < std::ssize(found); done += length) {
      length = std::min(random.between(1, 3000), std::ssize(found) - done);
      read_streamed(streamed, done, std::span(found).subspan(done, length));
    }
    EXPECT_TRUE(found == expected);
    EXPECT_TRUE(bytes_of(streamed) == expected);
  }

  std::atomic<bool> is_gone = false;
};
RUN_ON_EACH_BACKEND(Streams);

TEST_P(Streams, EditsGiveTheSameBytesAStretchAtATime) {
  Random random(4);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Shape shape = trial % 2 == 0 ? Shape{random.between(70, 90), 64} : Shape{9, random.between(20, 30), 31};
    const DType dtype = std::array{DType::f32, DType::bf16, DType::i8, DType::f64}[random.between(0, 3)];
    LazyTensor tensor = in_a_file(random_tensor(Device::cpu, dtype, shape, random, true), trial % 5 != 0);
    Pcg32 generator(trial);
    for (int step = 0; step < 3; ++step) {
      const View view = random.between(0, 3) == 0 ? View(shape) : random.view(shape);
      const Init kind = all_initializers()[random.between(0, std::ssize(all_initializers()) - 1)].kind;
      tensor = kind == Init::diagonal && shape.size() != 2 ? repaired(tensor, view, {0, 3, std::pair(-5, 5)})
                                                           : reinitialized(tensor, view, {kind, 9}, generator);
      expect_same_when_streamed(tensor, random);
    }
  }
}

TEST_P(Streams, CopiesAndComparisonsGiveTheSameBytesAStretchAtATime) {
  Random random(5);
  const Shape shape{96, 256};
  const LazyTensor a = in_a_file(random_tensor(Device::cpu, DType::bf16, shape, random, false));
  const LazyTensor b = in_a_file(random_tensor(Device::cpu, DType::f32, shape, random, true));
  const LazyTensor blocks = converted(a, DType::q4_k);
  Alignment shuffled;
  for (int64_t row = 0; row < shape.front(); ++row) shuffled.order.push_back(row * 7 % shape.front());
  const auto turned = [&](const LazyTensor& tensor) { return apply_view(tensor, View(shape).permute({1, 0})); };
  Pcg32 generator(1);

  const std::vector<LazyTensor> tensors{
      converted(b, DType::f16),
      converted(blocks, DType::f32),
      blocks,
      reinitialized(blocks, View(shape), {Init::normal}, generator),
      reinitialized(blocks, parse_view("[::-2, 5:70]", shape), {Init::normal}, generator),
      with_element(blocks, View(shape), {50, 3}, Element::nearest(DType::f32, 40)),
      repaired(blocks, View(shape), {.bounds = std::pair(-8, 8)}),
      lazy_dense_copy(apply_view(b, parse_view("[::-1, 3::2]", shape)), Order::row_major),
      lazy_difference(a, b),
      lazy_difference(turned(blocks), turned(b)),

      b_arranged_as_a(blocks, shuffled),
      lazy_quantized(b, {.integer_bits = 4, .group = 100}).tensor,
      lazy_quantized(turned(a), {.integer_bits = 3, .group = 32, .axis = 0}).tensor,
      lazy_quantized(a, {DType::q8_0}).tensor,
  };
  for (const LazyTensor& tensor : tensors) {
    SCOPED_TRACE(&tensor - tensors.data());
    expect_same_when_streamed(tensor, random);
  }
}

TEST_P(Streams, WhatCannotBeReadInPartsGoesThroughATemporaryFile) {
  Random random(6);
  const Tensor values = random_tensor(Device::cpu, DType::f64, {1100, 1000}, random, true);
  expect_same_when_streamed(in_a_file(values, false), random);
  expect_same_when_streamed(lazy_dense_copy(in_a_file(values), Order::column_major), random);
}

TEST_P(Streams, ThousandsOfEditsToOneStorage) {
  constexpr int64_t kCount = 20'000;
  LazyTensor tensor = in_a_file(tensor_of(Device::cpu, DType::i32, std::vector<double>(kCount)));
  std::vector<double> expected(kCount);
  for (int64_t i = 0; i < kCount; ++i) {
    expected[i] = static_cast<double>(i);
    tensor = with_element(tensor, View({kCount}), {i}, Element::nearest(DType::i32, expected[i]));
  }
  EXPECT_EQ(values_of(TensorCache(device(), TensorCache::Limits{0, kBudget}).open(tensor)), expected);
}

TEST_P(Streams, AnEditOverTheBudgetOutlivesTheFileWithoutBeingLoaded) {
  const Tensor counting = generated(Device::cpu, DType::i32, {5000},
                                    [](int64_t i) { return Element::nearest(DType::i32, static_cast<double>(i)); });
  const LazyTensor edited = with_element(in_a_file(counting), View({5000}), {4000}, {DType::i32, 9});
  TensorCache cache(device(), TensorCache::Limits{1 << 20, kBudget});
  cache.keep_source(edited.storage);
  is_gone = true;
  std::vector<double> expected = values_of(counting);
  expected[4000] = 9;
  EXPECT_EQ(values_of(cache.open(edited)), expected);
  EXPECT_EQ(cache.resident_bytes(), 0);
}

}  // namespace
}  // namespace tensorloupe::test
