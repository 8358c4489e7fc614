#include <gtest/gtest.h>

#include <random>

#include "core/analysis/check/check.h"
#include "core/analysis/compare/arrangement_text.h"
#include "core/analysis/compare/diff.h"
#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/store/tensor_cache.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

LazyTensor bell_curve(const Shape& shape, unsigned seed, const std::function<double(int64_t, double)>& change = {}) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(0, 0.02);
  const Tensor tensor = allocate_tensor(Device::cpu, DType::f32, shape);
  for (int64_t i = 0; i < tensor.layout.count(); ++i)
    floats_in(tensor)[i] = static_cast<float>(change ? change(i, normal(random)) : normal(random));
  return {LazyStorage::held(tensor.storage), tensor.dtype, tensor.layout};
}

TensorFile layered_model(std::string_view pattern, const std::vector<unsigned>& sources) {
  TensorFile file;
  for (size_t layer = 0; layer < sources.size(); ++layer) {
    for (const unsigned role : {0U, 1U}) {
      file.tensors.push_back({fmt("{}.{}.{}.weight", pattern, layer, role == 0 ? "first" : "second"),
                              bell_curve({24, 32}, 2 * sources[layer] + role)});
    }
  }
  return file;
}

DiffReport compared(const TensorFile& a, const TensorFile& b) {
  TensorCache cache(Device::cpu);
  return compare_models(a, b, pair_tensors(a, b, cache), cache);
}

TEST(Pairing, NamesComeBeforeValuesAndEveryTensorIsInAPair) {
  const TensorFile a{.tensors = {{"kept", bell_curve({8, 8}, 1)},
                                 {"module.wrapped", bell_curve({8, 8}, 2)},
                                 {"old", bell_curve({8, 8}, 3)},
                                 {"gone", bell_curve({5}, 4)}}};
  const TensorFile b{
      .tensors = {{"new", bell_curve({8, 8}, 3)}, {"wrapped", bell_curve({8, 8}, 1)}, {"kept", bell_curve({8, 8}, 2)}}};
  TensorCache cache(Device::cpu);
  std::vector<std::pair<PairedBy, size_t>> found;
  for (const TensorPair& pair : pair_tensors(a, b, cache))
    found.emplace_back(pair.by, pair.b ? pair.b->index : SIZE_MAX);
  EXPECT_EQ(found,
            (decltype(found){
                {PairedBy::name, 2}, {PairedBy::prefix, 1}, {PairedBy::content, 0}, {PairedBy::nothing, SIZE_MAX}}));
}

TEST(Pairing, ADamagedTensorFollowsItsRoleUnderAnyName) {
  const TensorFile a = layered_model("layers", {0, 1, 2});
  TensorFile b = layered_model("blocks", {0, 1, 2});
  b.tensors[3].tensor = bell_curve({24, 32}, 99);
  const DiffReport report = compared(a, b);
  EXPECT_EQ(report.pairs.front().pair.b->index, 3);
  EXPECT_EQ(report.reasons(), std::vector<std::string>{"layers.1.second.weight: unrelated to A"});
}

TEST(Conclusions, ALayerInAnothersPlaceIsOneReason) {
  const TensorFile a = layered_model("layers", {0, 1, 2});
  EXPECT_EQ(compared(a, a).conclusion, Conclusion::same);
  EXPECT_EQ(compared(a, layered_model("blocks", {0, 1, 2})).conclusion, Conclusion::faithful);
  EXPECT_EQ(compared(a, layered_model("layers", {0, 2, 2})).sentence, "B is different: B's layer 1 is A's layer 2.");
}

TEST(Verdicts, TheViewThatUndoesARegularOrderGivesThatOrder) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 200; ++trial) {
    const Shape digits{static_cast<int64_t>(2 + random() % 3), static_cast<int64_t>(2 + random() % 4),
                       static_cast<int64_t>(1 + random() % 3)};
    std::vector<int> axes{0, 1, 2};
    std::ranges::shuffle(axes, random);
    const int64_t count = element_count(digits);
    View shuffle = View({count}).reshape(digits).permute(axes);
    if (trial % 2 == 0) shuffle.flip(trial % 3);
    shuffle.reshape({count});
    Alignment alignment{.axis = 1};
    for (int64_t i = 0; i < count; ++i) alignment.order.push_back(shuffle.source_index({i}).front());
    const std::optional<View> undo = undoing_view(alignment, {3, count});
    ASSERT_TRUE(undo) << shuffle.text();
    for (int64_t i = 0; i < count; ++i)
      ASSERT_EQ(undo->source_index({2, i}), alignment.index_in_b({2, i})) << shuffle.text();
  }
}

TEST(Findings, TheWorstComeFirstAndLikeOnesAreAGroup) {
  TensorFile file = layered_model("layers", {0, 1, 2, 3});
  TensorCache cache(Device::cpu);
  EXPECT_EQ(check_file(file, cache).sentence, "This model of 6.14 K values looks healthy.");
  file.tensors[0].tensor = bell_curve({24, 32}, 50, [](int64_t i, double value) { return i / 32 == 3 ? 0 : value; });
  for (const unsigned index : {1U, 3U, 5U, 7U})
    file.tensors[index].tensor =
        bell_curve({24, 32}, 50 + index, [](int64_t i, double value) { return i == 40 ? kNaN : value; });
  const CheckReport report = check_file(file, cache);
  ASSERT_EQ(report.groups.size(), 2);
  EXPECT_EQ(report.groups[0].subject, "second of all 4 layers");
  EXPECT_EQ(report.findings.front().cells, (std::vector<Index>{{1, 8}}));
  EXPECT_EQ(report.findings.back().kind, Fault::dead_rows);
  EXPECT_EQ(report.findings.back().lines, std::vector<int64_t>{3});
}

}  // namespace
}  // namespace tensorloupe
