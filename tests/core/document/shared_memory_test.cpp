#include <cstring>

#include "core/document/document.h"
#include "core/store/edits.h"
#include "core/store/rebuilds.h"
#include "core/store/tensor_cache.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class SharedMemory : public OnEachBackend {};
RUN_ON_EACH_BACKEND(SharedMemory);

Element whole_number(int64_t value) { return Element::nearest(DType::i32, static_cast<double>(value)); }

// The naive model. It knows no strides: each element names a cell, and aliases name the same cells.
struct Model {
  struct Entry {
    size_t cell(const Index& index) const { return cells[ravel(index, shape)]; }

    Shape shape;
    std::vector<size_t> cells;
  };

  template <class Value>
  Entry fresh(const Shape& shape, Value value) {
    Entry entry{shape, {}};
    for (int64_t i = 0; i < element_count(shape); ++i) {
      entry.cells.push_back(memory.size());
      memory.push_back(value(unravel(i, shape)));
    }
    return entry;
  }

  Entry copy(const Entry& old) {
    return fresh(old.shape, [&](const Index& index) { return memory[old.cell(index)]; });
  }

  static Entry through(const Entry& whole, const View& view) {
    Entry part{view.shape(), {}};
    for (int64_t i = 0; i < element_count(part.shape); ++i)
      part.cells.push_back(whole.cell(view.source_index(unravel(i, part.shape))));
    return part;
  }

  std::vector<double> values(size_t tensor) const {
    std::vector<double> result;
    for (const size_t cell : tensors[tensor].cells) result.push_back(memory[cell]);
    return result;
  }

  std::vector<double> memory;
  std::vector<Entry> tensors;
};

// Takes the same random steps in a document and in the model.
class Story {
 public:
  explicit Story(uint64_t seed) : random_(seed), document(first_file(), {}, "") {}

  void step() {
    index_ = random_.between(0, std::ssize(model.tensors) - 1);
    constexpr std::array kSteps{&Story::alias,  &Story::alias,  &Story::fill,  &Story::count_up, &Story::set,
                                &Story::resize, &Story::append, &Story::relay, &Story::convert,  &Story::pack};
    (this->*kSteps[random_.between(0, kSteps.size() - 1)])();
  }

 private:
  TensorFile first_file() {
    Pcg32 unused(0);
    const Shape shape{random_.between(1, 6), random_.between(1, 6), random_.between(1, 6)};
    model.tensors.push_back(model.fresh(shape, [&](const Index& index) { return ravel(index, shape); }));
    return {.tensors = {{"t", new_tensor(DType::i32, shape, Order::column_major, {Init::arange}, unused)}}};
  }

  const LazyTensor& tensor() const { return document.state(index_).whole; }
  Model::Entry& entry() { return model.tensors[index_]; }
  void edit(const std::function<LazyTensor(const LazyTensor&)>& apply) {
    document.edit(std::array{TensorEdit{index_, apply}}, "");
  }
  void replace(const LazyTensor& whole) { document.replace(std::array{Document::Replacement{index_, whole}}, ""); }

  void alias() {
    const View view = random_.view(entry().shape);
    document.add(std::to_string(model.tensors.size()), apply_view(tensor(), view), "");
    model.tensors.push_back(Model::through(entry(), view));
  }

  void fill() {
    const View view = random_.view(entry().shape);
    const Element value = whole_number(random_.between(-999, 999));
    edit([&](const LazyTensor& old) { return filled(old, view, value); });
    for (const size_t cell : Model::through(entry(), view).cells) model.memory[cell] = value.value();
  }

  void count_up() {
    const View view = random_.view(entry().shape).reshape({-1});
    Pcg32 unused(0);
    edit([&](const LazyTensor& old) { return reinitialized(old, view, {Init::arange, -1}, unused); });
    double value = 0;
    for (const size_t cell : Model::through(entry(), view).cells) model.memory[cell] = value--;
  }

  void set() {
    const Index place = unravel(random_.between(0, element_count(entry().shape) - 1), entry().shape);
    edit([&](const LazyTensor& old) { return with_element(old, View(entry().shape), place, whole_number(5000)); });
    model.memory[entry().cell(place)] = 5000;
  }

  void resize() {
    const Shape shape{random_.between(1, 6), random_.between(1, 6), random_.between(1, 6)};
    replace(resized(tensor(), shape, whole_number(-7)));
    entry() = model.fresh(shape, [&](const Index& index) {
      return std::ranges::equal(index, entry().shape, std::less()) ? model.memory[entry().cell(index)] : -7;
    });
  }

  void append() {
    const auto axis = static_cast<int>(random_.between(0, 2));
    const int64_t old_size = entry().shape[axis];
    replace(appended(tensor(), axis, apply_view(tensor(), View(entry().shape).select(axis, 0))));
    entry() = model.fresh(tensor().layout.shape, [&](Index index) {
      index[axis] %= old_size;
      return model.memory[entry().cell(index)];
    });
    EXPECT_EQ(entry().shape[axis], old_size + 1);
  }

  void relay() {
    replace(relaid(tensor(), static_cast<Order>(random_.between(0, 1)), random_.between(0, 1) * 33));
    entry() = model.copy(entry());
  }

  void convert() {
    replace(converted(tensor(), std::array{DType::i16, DType::f32, DType::f64}[random_.between(0, 2)]));
    entry() = model.copy(entry());
  }

  void pack() {
    std::vector<LazyTensor> loose;
    for (size_t i = index_; i < model.tensors.size(); ++i) loose.push_back(document.state(i).whole);
    std::vector<Document::Replacement> replacements;
    for (const LazyTensor& packed : packed_together(loose))
      replacements.push_back({index_ + replacements.size(), packed});
    document.replace(replacements, "");
    for (size_t i = index_; i < model.tensors.size(); ++i) model.tensors[i] = model.copy(model.tensors[i]);
  }

  Random random_;
  size_t index_ = 0;

 public:
  Model model;
  Document document;
};

TEST_P(SharedMemory, RandomChainsOfViewsAndEditsMatchAModelAtEveryPointOfTheHistory) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    TensorCache cache(device(), seed % 2 == 0 ? 0 : 1 << 20);
    Story story(seed);
    std::vector<Model> history{story.model};
    for (int step = 0; step < 16; ++step) {
      story.step();
      history.push_back(story.model);
    }
    for (const size_t steps : {16, 15, 3, 9, 0, 12, 16}) {
      story.document.travel_to(steps);
      const std::vector<NamedTensor>& tensors = story.document.file().tensors;
      ASSERT_EQ(tensors.size(), history[steps].tensors.size());
      ASSERT_EQ(story.document.is_modified(), steps > 0);
      for (size_t i = 0; i < tensors.size(); ++i)
        ASSERT_EQ(values_of(cache.open(tensors[i].tensor, TensorCache::Use::whole)), history[steps].values(i))
            << "seed " << seed << ", step " << steps;
    }
  }
}

TEST(SharedMemoryMarks, AnEditMarksAliasesButNotNeighbours) {
  Pcg32 unused(0);
  const LazyTensor whole = new_tensor(DType::f32, {4, 4}, Order::row_major, {Init::arange}, unused);
  const auto rows = [&](const char* text) { return apply_view(whole, parse_view(text, {4, 4})); };
  Document document({.tensors = {{"top", rows("[:2]")}, {"bottom", rows("[2:]")}, {"second", rows("[1]")}}}, {}, "");
  const auto zeroed = [](const LazyTensor& old) { return filled(old, View(old.layout.shape), whole_number(0)); };
  document.edit(std::array{TensorEdit{0, zeroed}}, "");
  EXPECT_TRUE(document.is_modified(0) && document.is_modified(2));
  EXPECT_FALSE(document.is_modified(1));
  EXPECT_EQ(document.sharing_memory(1).size(), 3);

  document.replace(std::array{Document::Replacement{0, converted(document.state(0).whole, DType::f16)}}, "");
  EXPECT_EQ(document.sharing_memory(1).size(), 2);
  document.travel_to(1);
  EXPECT_EQ(document.sharing_memory(1).size(), 3);
}

}  // namespace
}  // namespace tensorloupe::test
