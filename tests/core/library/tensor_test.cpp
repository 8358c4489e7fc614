#include <filesystem>
#include <fstream>

#include "core/base/text.h"
#include "tensorloupe/files.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Tensors : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Tensors);

// A view of this shape, with gaps and its axes in any order and direction.
Tensor scattered(Device device, DType dtype, const Shape& shape, Random& random) {
  Shape padded = shape;
  for (int64_t& size : padded) size += random.between(0, 1) * 3;
  Tensor tensor = random_tensor(device, dtype, padded, random, true);
  tensor.layout = Layout::dense(padded, static_cast<Order>(random.between(0, 1)));
  View view(padded);
  for (int axis = 0; axis < view.rank(); ++axis) {
    view.slice(axis, padded[axis] - shape[axis], shape[axis]);
    if (random.between(0, 5) == 0) view.flip(axis);
  }
  return viewed(tensor, view);
}

TEST_P(Tensors, CopiesBetweenAnyDevicesLayoutsAndTypes) {
  Random random(41);
  for (int trial = 0; trial < 400; ++trial) {
    const Shape shape = trial % 4 == 0 ? Shape{random.between(16, 80), random.between(16, 80)} : random.shape(4, 6);
    const auto any_type = [&] { return all_dtypes()[random.between(0, std::ssize(all_dtypes()) - 1)].dtype; };
    const auto any_device = [&] { return random.between(0, 2) == 0 ? Device::cpu : device(); };
    const DType type = any_type();
    const Tensor from = scattered(any_device(), type, shape, random);
    const Tensor to = scattered(any_device(), is_complex(type) || trial % 3 > 0 ? type : any_type(), shape, random);
    const Tensor all = to.with_layout(Layout::dense({to.storage.bytes / element_size(to.dtype)}));
    std::vector<Element> expected = elements_of(all);
    const std::vector<Element> source = elements_of(from);
    for (int64_t i = 0; i < std::ssize(source); ++i)
      expected[to.layout.offset_of(unravel(i, shape))] = cast(source[i], to.dtype);
    copy_tensor(from, to);
    ASSERT_EQ(elements_of(all), expected) << dtype_name(type) << " to " << dtype_name(to.dtype) << ", trial " << trial;
  }
}

TEST_P(Tensors, CastsKeepTheSignsAndPayloadsOfNaNsAsTheHostDoes) {
  Random random(44);
  for (const DTypeInfo& from : all_dtypes()) {
    // Every top 12 bits, which take in each type's sign and exponent.
    const int bits = std::min(from.encoding.bits, 64);
    const Tensor source = generated(device(), from.dtype, {4096}, [&](int64_t i) {
      return Element{from.dtype, ((static_cast<uint64_t>(i) << 52) | (random.bits() >> 12)) >> (64 - bits)};
    });
    const std::vector<Element> elements = elements_of(source);
    for (const DTypeInfo& to : all_dtypes()) {
      if (is_complex(from.dtype) && !is_complex(to.dtype)) continue;
      std::vector<Element> expected = elements;
      for (Element& element : expected) element = cast(element, to.dtype);
      const Tensor target = make_tensor(device(), to.dtype, {4096});
      copy_tensor(source, target);
      ASSERT_TRUE(elements_of(target) == expected) << from.name << " to " << to.name;
    }
  }
  EXPECT_EQ(cast(cast({DType::f32, 0xFF812345}, DType::f64), DType::f32).bits, 0xFFC12345);
}

TEST_P(Tensors, CopiesOverThemselves) {
  Random random(42);
  const Tensor tensor = random_tensor(device(), DType::f32, {700, 700}, random, false);
  const std::vector<Element> expected = elements_of(view_of(tensor, ".T"));
  copy_tensor(view_of(tensor, ".T"), tensor);
  EXPECT_EQ(elements_of(tensor), expected);
}

TEST_P(Tensors, CountsValuesThatDoNotFit) {
  const Tensor wide = tensor_of(device(), DType::f32, {1, 7e4, -7e4, kNaN, 300});
  EXPECT_EQ(cast_elements(wide, allocate_tensor(device(), DType::f16, {5})), 2);
  EXPECT_EQ(cast_elements(wide, allocate_tensor(device(), DType::i8, {5})), 4);
}

TEST_P(Tensors, RefusesLayoutsThatLeaveOrOverlapTheirMemory) {
  const Tensor tensor = make_tensor(device(), DType::f32, {2, 3});
  EXPECT_FAILS(copy_tensor(tensor.with_layout({{2, 3}, {4, 1}, 0}), tensor), "to 28 of a storage of 24");
  EXPECT_FAILS(copy_tensor(tensor.with_layout({{2, 3}, {INT64_MIN, 1}, 0}), tensor), "too large");
  EXPECT_FAILS(copy_tensor(tensor.with_layout({{2, 3}, {1}, 0}), tensor), "needs 2 strides");
  EXPECT_FAILS(copy_tensor(tensor, tensor.with_layout({{2, 3}, {1, 1}, 0})), "several indices");
  EXPECT_FAILS(external_tensor(device(), tensor.storage.data() + 1, DType::f32, Layout::dense({2})), "not aligned");
}

TEST(LoadTensors, SkipsNothingUnasked) {
  const std::filesystem::path path = testing::TempDir() + "library-skipped.tvm";
  save_tensors(path, {{"a", tensor_of(Device::cpu, DType::u8, {1})}});
  constexpr int kTypeCodeAt = 28;
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(kTypeCodeAt).put(static_cast<char>(130));
  EXPECT_FAILS(load_tensors(path, Device::cpu), "type code 130");
  EXPECT_TRUE(load_tensors(path, Device::cpu, {.skips_unsupported = true}).empty());
  std::filesystem::remove(path);
}

TEST(TensorFiles, DecodesOnlyWhatItKnows) {
  const std::filesystem::path path = testing::TempDir() + "library-scaled.safetensors";
  std::array<int8_t, 4> codes{1, -2, 3, 4};
  std::array<float, 2> scales{0.5F, 2};
  NamedTensors parts{
      {"l.weight", external_tensor(Device::cpu, codes.data(), DType::i8, Layout::dense({2, 2}))},
      {"l.weight_scale", external_tensor(Device::cpu, scales.data(), DType::f32, Layout::dense({2, 1}))}};
  save_tensors(path, parts);
  const Tensor weight = load_tensors(path, Device::cpu, {.decodes = true}).at("l.weight");
  const auto* values = reinterpret_cast<const float*>(weight.storage.data());
  EXPECT_EQ(std::vector(values, values + 4), (std::vector{0.5F, -1.0F, 6.0F, 8.0F}));
  parts.emplace("l.weight_rotation", parts.at("l.weight_scale"));
  save_tensors(path, parts);
  EXPECT_FAILS(load_tensors(path, Device::cpu, {.decodes = true}), "not decoded");
  std::filesystem::remove(path);
}

TEST_P(Tensors, SavesAndLoadsViews) {
  Random random(43);
  const NamedTensors saved{{"a", scattered(device(), DType::f16, {5, 6, 7}, random)},
                           {"b", view_of(random_tensor(device(), DType::i64, {3, 4}, random, true), ".T")},
                           {"empty", make_tensor(device(), DType::u8, {0, 2})}};
  for (const char* extension : {"json", "safetensors", "npz", "params"}) {
    const std::filesystem::path path =
        fmt("{}library-{}.{}", testing::TempDir(), static_cast<int>(device()), extension);
    save_tensors(path, saved);
    const NamedTensors loaded = load_tensors(path, device());
    std::filesystem::remove(path);
    ASSERT_EQ(loaded.size(), saved.size());
    for (const auto& [name, tensor] : saved) {
      EXPECT_EQ(loaded.at(name).layout.shape, tensor.layout.shape);
      EXPECT_EQ(elements_of(loaded.at(name)), elements_of(tensor)) << name << " in " << extension;
    }
  }
}

}  // namespace
}  // namespace tensorloupe::test
