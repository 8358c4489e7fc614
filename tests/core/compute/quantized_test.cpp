#include "core/compute/quantized.h"

#include "core/compute/block_elements.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/distribution.h"
#include "core/compute/summarize.h"
#include "core/tensor/block_types.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Quantized : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Quantized);

Tensor random_blocks(const BlockType& type, const Shape& shape, Random& random) {
  const Tensor host = allocate_tensor(Device::cpu, type.dtype, shape);
  std::generate_n(host.storage.data(), host.storage.bytes, [&] { return static_cast<std::byte>(random.bits()); });
  return host;
}

Tensor decoded_by_ggml(const Tensor& host) {
  const Tensor values = allocate_tensor(Device::cpu, DType::f32, host.layout.shape);
  cpu::dequantize(host.dtype, host.storage.data(),
                  {reinterpret_cast<float*>(values.storage.data()), static_cast<size_t>(host.layout.count())});
  return values;
}

bool same_values(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(a, b, [](double x, double y) {
    return (x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y));
  });
}

TEST(BlockElements, GiveTheBitsThatGgmlDoes) {
  Random random(1);
  for (const BlockType& type : kBlockTypes) {
    if (type.has_grid || !cpu::ggml_decodes(type.dtype)) continue;
    const Tensor host = random_blocks(type, {2000, type.elements}, random);
    std::vector<double> ours;
    ours.reserve(host.layout.count());
    const auto* bytes = reinterpret_cast<const uint8_t*>(host.storage.data());
    for (int64_t i = 0; i < host.layout.count(); ++i)
      ours.push_back(block_element(type.dtype, bytes + i / type.elements * type.bytes, i % type.elements).value());
    EXPECT_TRUE(same_values(ours, values_of(decoded_by_ggml(host)))) << type.name;
  }
}

TEST(BlockElements, OfTheTypesThatGgmlDoesNotDecode) {
  const auto value = [](DType dtype, std::initializer_list<std::pair<int, uint8_t>> bytes, unsigned i) {
    alignas(4) std::array<uint8_t, 292> block{};
    for (const auto& [at, byte] : bytes) block[at] = byte;
    return block_element(dtype, block.data(), i).value();
  };
  // Each scale is 2.
  EXPECT_EQ(value(DType::q8_1, {{1, 0x40}, {4 + 31, 0xFD}}, 31), -6);
  EXPECT_EQ(value(DType::q8_k, {{3, 0x40}, {4 + 255, 5}}, 255), 10);
  EXPECT_EQ(value(DType::q2_0, {{1, 0x40}, {2 + 1, 0b110000}}, 6), 4);
}

TEST_P(Quantized, EveryOperationSeesTheDecodedValuesThroughAnyView) {
  Random random(2);
  for (const BlockType& type : kBlockTypes) {
    for (int round = 0; round < 6; ++round) {
      SCOPED_TRACE(testing::Message() << type.name << " round " << round);
      const Tensor host = random_blocks(type, {random.between(1, 20), type.elements * random.between(1, 4)}, random);
      const View view = round == 0 ? View(host.layout.shape) : random.view(host.layout.shape);
      const Tensor blocks = viewed(where_decodable(copied_to(host, device())), view);
      const Tensor plain = viewed(decoded_by_ggml(host), view);
      ASSERT_TRUE(same_values(values_of(decoded(blocks)), values_of(plain)));

      const Statistics expected = compute_statistics(plain);
      const Statistics actual = compute_statistics(blocks);
      EXPECT_EQ(std::tie(actual.min, actual.max, actual.nan, actual.zeros),
                std::tie(expected.min, expected.max, expected.nan, expected.zeros));
      const Search search{Search::For::value, expected.max};
      EXPECT_EQ(find_element(blocks, search), find_element(plain, search));
      const Binning binning = Binning::even(-100, 100, 16);
      EXPECT_EQ(compute_histogram(blocks, binning).counts, compute_histogram(plain, binning).counts);
      const Bins rows = Bins::of_size(random.between(1, 5), 0, view.shape()[0]);
      const Bins columns = Bins::of_size(random.between(1, 40), 0, view.shape()[1]);
      const auto cells = [&](const Tensor& tensor) {
        std::vector<double> values = values_of(summarize(tensor, 1, rows, columns, Summary::max));
        for (double& value : values) value += 0.0;  // Either zero may be the greater.
        return values;
      };
      EXPECT_TRUE(same_values(cells(blocks), cells(plain)));
      const Index index = unravel(random.between(0, plain.layout.count() - 1), view.shape());
      EXPECT_TRUE(is_close(read_element(blocks, index).value(), read_element(plain, index).value(), 0));
    }
  }
}

TEST_P(Quantized, AnyFiniteValuesQuantizeAndOrdinaryOnesComeClose) {
  Random random(3);
  for (const BlockType& type : kBlockTypes) {
    if (!cpu::has_quantizer(type.dtype)) continue;
    for (const double scale : {1.0, 0.0, 1e-40, 1e-20, 1e-11, 1e-7, type.dtype == DType::nvfp4 ? 500 : 1e4}) {
      const auto make = [&](int64_t i) {
        return Element::nearest(DType::f32, scale * (i < 256 ? random.normal() : i < 512 || i % 40 == 0 ? -1 : 0));
      };
      const Tensor values = generated(device(), DType::f32, {3, 256}, make);
      const Tensor blocks = allocate_tensor(device(), type.dtype, {3, 256});
      zero(blocks.storage);
      cast_elements(values, blocks);
      const std::vector<double> before = values_of(values);
      const std::vector<double> after = values_of(decoded(blocks));
      double error = 0;
      for (size_t i = 0; i < 256; ++i) error += std::pow(after[i] - before[i], 2) / 256;
      const double bits = 8.0 * type.bytes / type.elements;
      EXPECT_LE(std::sqrt(error), (bits >= 4 ? 0.15 : 0.99) * scale + 1e-6) << type.name << " at " << scale;
    }
  }
}

TEST(BlockBorders, LieWhereTheBlockChanges) {
  Random random(4);
  int found = 0;
  for (int round = 0; round < 300; ++round) {
    const Shape shape{random.between(1, 5), 32 * random.between(1, 4)};
    const Layout layout = random.view(shape).resolve(Layout::dense(shape)).front();
    const std::optional<BlockBorders> borders = borders_in(layout, 32);
    if (!borders) continue;
    ++found;
    Index index(2);
    for (int64_t i = 1; i < layout.shape[borders->axis]; ++i) {
      const int64_t before = layout.offset_of(index) / 32;
      index[borders->axis] = i;
      EXPECT_EQ(layout.offset_of(index) / 32 != before, i % borders->every == borders->first);
    }
  }
  EXPECT_GT(found, 100);
}

}  // namespace
}  // namespace tensorloupe::test
