#include "core/store/tensor_cache.h"

#include <cstring>
#include <thread>

#include "core/compute/statistics.h"
#include "core/store/edits.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Cache : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Cache);

// Stands in for a file of bytes that are all `value`.
struct FakeFile {
  LazyTensor tensor(const Shape& shape) {
    const ByteSource source = [this]() -> ByteReader {
      if (gone) throw Error("gone");
      ++reads;
      return [this](std::span<std::byte> out) { std::ranges::fill(out, value); };
    };
    return {LazyStorage::read(element_count(shape), source, "fake"), DType::u8, Layout::dense(shape)};
  }

  std::byte value{7};
  std::atomic<int> reads = 0;
  bool gone = false;
};

TEST_P(Cache, ReadsOnceOnDemandFromAnyThread) {
  FakeFile file;
  TensorCache cache(device());
  const LazyTensor tensor = file.tensor({1000});
  EXPECT_EQ(file.reads, 0);
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads)
      thread = std::jthread(
          [&] { EXPECT_EQ(values_of(cache.open(tensor, TensorCache::Use::whole)), std::vector(1000, 7.0)); });
  }
  EXPECT_EQ(file.reads, 1);
}

TEST_P(Cache, KeepsToItsBudgetAndFreesWhatIsUnreferenced) {
  FakeFile file;
  TensorCache cache(device(), 2500);
  std::vector<LazyTensor> tensors;
  for (int i = 0; i < 6; ++i) cache.open(tensors.emplace_back(file.tensor({1000})), TensorCache::Use::whole);
  cache.trim();
  EXPECT_EQ(cache.resident_bytes(), 2000);
  tensors.clear();
  cache.trim();
  EXPECT_EQ(cache.resident_bytes(), 0);
}

TEST_P(Cache, AGlanceDoesNotPushOutALargeTensor) {
  FakeFile large;
  FakeFile small;
  TensorCache cache(device(), 100);
  const LazyTensor shown = large.tensor({1000});
  cache.open(shown, TensorCache::Use::whole);
  std::vector<LazyTensor> others;
  for (int i = 0; i < 5; ++i) cache.open(others.emplace_back(small.tensor({10})), TensorCache::Use::in_passing);
  cache.trim();
  cache.open(shown, TensorCache::Use::whole);
  EXPECT_EQ(large.reads, 1);
}

TEST_P(Cache, EditsOutliveTheFile) {
  FakeFile file;
  TensorCache cache(device(), 0);
  const LazyTensor original = file.tensor({3});
  const LazyTensor edited = with_element(original, View({3}), {1}, {DType::u8, 9});
  cache.keep_source(edited.storage);
  file.gone = true;
  EXPECT_EQ(values_of(cache.open(edited, TensorCache::Use::whole)), (std::vector{7.0, 9.0, 7.0}));
  EXPECT_EQ(values_of(cache.open(original, TensorCache::Use::whole)), (std::vector{7.0, 7.0, 7.0}));
}

TEST_P(Cache, EveryVersionOfARandomHistoryMatchesANaiveModel) {
  Random random(15);
  FakeFile file;
  TensorCache cache(device());
  const Shape shape{4, 5, 6};
  std::vector<std::pair<LazyTensor, std::vector<double>>> versions{{file.tensor(shape), std::vector(120, 7.0)}};
  for (int step = 0; step < 60; ++step) {
    auto [tensor, model] = versions.back();
    View view = random.view(shape);
    if (step % 3 == 0) view.reshape({-1}).slice(0, 0, divide_up(view.shape()[0], 2), 2);
    const auto model_at = [&](int64_t position) -> double& {
      return model[ravel(view.source_index(unravel(position, view.shape())), shape)];
    };
    if (step % 2 == 0) {
      Pcg32 unused(0);
      tensor = reinitialized(tensor, view, initializer_named("arange"), unused);
      for (int64_t i = 0; i < element_count(view.shape()); ++i) model_at(i) = static_cast<double>(i);
    } else {
      tensor = with_element(tensor, view, unravel(0, view.shape()), {DType::u8, 200});
      model_at(0) = 200;
    }
    versions.emplace_back(tensor, model);
  }
  for (int look = 0; look < 100; ++look) {
    const auto& [tensor, model] = versions[random.between(0, std::ssize(versions) - 1)];
    ASSERT_EQ(values_of(cache.open(tensor, TensorCache::Use::whole)), model);
  }
}

TEST_P(Cache, StreamsWhatIsOverTheBudgetOrWillNeverFit) {
  const SeekableSource sevens{[](int64_t, std::span<std::byte> out) { std::ranges::fill(out, std::byte{7}); }};
  TensorCache tight(device(), TensorCache::Limits{0, 1 << 20});
  TensorCache generous(device(), TensorCache::Limits{INT64_MAX / 4, INT64_MAX / 4});
  for (const auto& [cache, bytes] : {std::pair(&tight, int64_t{2} << 20), {&generous, int64_t{1} << 46}}) {
    const Tensor tensor =
        cache->open({LazyStorage::read(bytes, sevens, "w"), DType::u8, {{1 << 20}, {1}, bytes - (1 << 20)}});
    EXPECT_EQ(compute_statistics(tensor).mean, 7);
    EXPECT_EQ(cache->resident_bytes(), 0);
  }
}

TEST_P(Cache, FallsBackToTheHostWhenTheDeviceIsFull) {
  const auto compute = [](std::span<const Storage>, const Stretch& output) {
    if (output.bytes.device == Device::cuda) throw OutOfMemory("full");
    std::memset(output.bytes.data(), 3, output.bytes.bytes);
  };
  TensorCache cache(device());
  const LazyTensor tensor{LazyStorage::made(2, {}, {compute}), DType::u8, Layout::dense({2})};
  EXPECT_EQ(cache.open(tensor, TensorCache::Use::whole).device(), Device::cpu);
  EXPECT_EQ(values_of(cache.open(with_element(tensor, View({2}), {0}, {DType::u8, 1}), TensorCache::Use::whole)),
            (std::vector{1.0, 3.0}));
}

}  // namespace
}  // namespace tensorloupe::test
