#include "core/document/document.h"

#include "core/document/name_tree.h"
#include "core/store/edits.h"
#include "core/viewing/viewer.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

LazyTensor counting(const Shape& shape) {
  Pcg32 unused(0);
  return new_tensor(DType::f32, shape, Order::row_major, initializer_named("arange"), unused);
}

void set_first(Document& document, double value, uint64_t gesture = 0) {
  const View view = document.state(0).view;
  const auto change = [&](const LazyTensor& tensor) {
    return with_element(tensor, view, Index(view.rank()), Element::nearest(DType::f32, value));
  };
  document.edit(std::array{TensorEdit{0, change}}, "set", gesture);
}

std::vector<double> shown_values(const Document& document) {
  return values_of(TensorCache(Device::cpu).open(document.state(0).shown));
}

TEST(Document, UndoAndRedoCoverViewsAndEdits) {
  Document document({.tensors = {{"w", counting({2, 2})}}}, {}, "");
  document.set_view(0, parse_view("[::-1].T", {2, 2}), "view");
  EXPECT_FALSE(document.is_modified());
  set_first(document, 9);
  EXPECT_TRUE(document.is_modified());
  EXPECT_EQ(shown_values(document), (std::vector{9.0, 0.0, 3.0, 1.0}));
  document.travel_to(0);
  EXPECT_FALSE(document.is_modified());
  EXPECT_EQ(shown_values(document), (std::vector{0.0, 1.0, 2.0, 3.0}));
  document.travel_to(2);
  EXPECT_EQ(shown_values(document), (std::vector{9.0, 0.0, 3.0, 1.0}));
}

TEST(Document, ADragIsOneStepAndANewEditDropsTheRedos) {
  Document document({.tensors = {{"w", counting({1})}}}, {}, "");
  for (const double value : {1, 2, 3}) set_first(document, value, 77);
  set_first(document, 4, 78);
  EXPECT_EQ(document.history().size(), 2);
  document.travel_to(1);
  EXPECT_EQ(shown_values(document), std::vector{3.0});
  document.travel_to(0);
  set_first(document, 5);
  EXPECT_EQ(document.history().size(), 1);
}

TEST(Document, AnEditDuringASaveStaysUnsaved) {
  Document document({.tensors = {{"w", counting({1})}}}, {}, "");
  set_first(document, 1);
  const Document::Milestone snapshot = document.milestone();
  set_first(document, 2);
  document.mark_saved(snapshot, "w.json", {});
  EXPECT_TRUE(document.is_modified());
  document.travel_to(1);
  EXPECT_FALSE(document.is_modified());
}

TEST(NameTree, GroupsOnlyWhatIsWorthHiding) {
  std::vector<NamedTensor> tensors;
  for (int layer = 0; layer < 2; ++layer) {
    for (const char part : std::string("abcdefgh"))
      tensors.push_back({"model.h." + std::to_string(layer) + ".mlp" + part + ".w", counting({3})});
  }
  tensors.push_back({"norm.bias", counting({1})});
  const std::vector<TreeRow> rows = build_name_tree(tensors, "");
  ASSERT_EQ(rows.size(), 20);
  EXPECT_EQ(std::tuple(rows[0].label, rows[0].end, rows[0].elements), std::tuple("model.h", 19, 48));
  EXPECT_EQ(rows[10].label, "h.1");
  EXPECT_EQ(std::tuple(rows[11].label, rows[11].depth, rows[11].tensor), std::tuple("mlpa.w", 2, 8));
  EXPECT_EQ(rows[19].label, "norm.bias");
  EXPECT_EQ(build_name_tree(tensors, "h.1 mlpc").at(0).label, "model.h.1.mlpc.w");
}

TEST(Latest, KeepsTheOldAnswerUntilTheNewestArrives) {
  TaskQueue queue(1, [] {});
  Latest<int, int> doubled(queue);
  std::promise<void> gate;
  const auto ask = [&](int key) {
    doubled.request(key, [key, &gate] {
      if (key == 2) gate.get_future().wait();
      if (key < 0) throw Error("negative");
      return 2 * key;
    });
  };
  const auto settle = [&](int key) {
    do {
      ask(key);
      doubled.poll(Clock::now() + std::chrono::seconds(10));
    } while (doubled.is_busy());
  };
  settle(1);
  for (const int key : {2, 3, 4}) ask(key);
  EXPECT_EQ(*doubled.result(), 2);
  gate.set_value();
  settle(4);
  EXPECT_EQ(*doubled.result(), 8);
  settle(-1);
  EXPECT_TRUE(doubled.has_failed());
  EXPECT_EQ(doubled.error(), "negative");
}

class Viewing : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Viewing);

TEST_P(Viewing, SmallPansAndColourChangesReadNothing) {
  TensorCache cache(device());
  TaskQueue queue(2, [] {});
  Viewer viewer(cache, queue, queue);
  const auto settle = [&] {
    do {
      viewer.update(Clock::now() + std::chrono::seconds(10));
    } while (viewer.feed().is_busy());
  };
  viewer.camera().set_frame(400, 400, 100);
  viewer.show({std::make_shared<Document>(TensorFile{.tensors = {{"w", counting({2000, 2000})}}}, "", ""), 0});
  viewer.camera().zoom(3, 200, 200);
  settle();
  const auto grids = std::pair(viewer.feed().overview(), viewer.feed().detail());
  ASSERT_NE(grids.second, nullptr);
  viewer.camera().pan(100, -100);
  viewer.set_display({.colormap = &colormap_named("magma"), .range = RangeRule::parse("0:5")});
  settle();
  EXPECT_EQ(std::pair(viewer.feed().overview(), viewer.feed().detail()), grids);
  EXPECT_EQ(viewer.coloring().value_or(Coloring()).scale.high, 5);
}

}  // namespace
}  // namespace tensorloupe::test
