#include "tensorloupe/array.h"

#include <map>

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Arrays : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Arrays);

using Ints = std::vector<int>;

struct Rgb {
  bool operator==(const Rgb&) const = default;
  uint8_t x, y, z;
};

struct Particle {
  bool operator==(const Particle&) const = default;
  float mass;
  int32_t cell;
};

static_assert(!std::is_constructible_v<Array<float, 3>::Sizes, int, int>);

TEST_P(Arrays, TheInnermostListIsTheFirstIndex) {
  const Array<int, 2> array(device(), {{1, 2, 3}, {4, 5, 6}});
  EXPECT_EQ(array.sizes(), (std::array<int64_t, 2>{3, 2}));
  EXPECT_EQ(array.get({2, 0}), 3);
  EXPECT_EQ(array.to_vector(), (Ints{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(read_element(array.tensor(), {0, 1}).value(), 4);
  EXPECT_EQ(&array.view()(1, 1), array.data() + 4);
  EXPECT_EQ(array.wrap().ptr(1, 2), array.data() + 5);
  EXPECT_EQ(Buffer<int>(device(), 2).to_vector(), (Ints{0, 0}));
  EXPECT_EQ((Array<float, 2>(device(), {3, 4}).size()), 12);
  EXPECT_EQ((Array<int, 3>(device(), {{{1}, {2}}, {{3}, {4}}, {{5}, {6}}}).sizes()), (std::array<int64_t, 3>{1, 2, 3}));
  EXPECT_EQ(Buffer<int>(device(), {7}).to_vector(), Ints{7});
  EXPECT_EQ(Buffer<int>(device(), {3}, 7).to_vector(), (Ints{7, 7, 7}));
  EXPECT_FAILS((Array<int, 2>(device(), {{1, 2}, {3}})), "one has 2 and another 1");
  EXPECT_FAILS(array.get({3, 0}), "outside shape 3×2");
}

TEST_P(Arrays, CopiesAreDeepAndCrossDevices) {
  Buffer<int> original(device(), Ints{1, 2, 3});
  const Buffer<int> copy = original;
  Buffer<int> host = original.clone(Device::cpu);
  original.fill(9);
  EXPECT_EQ(copy.to_vector(), (Ints{1, 2, 3}));
  EXPECT_EQ(host.data()[2], 3);

  host.append(4);
  original.copy_from(host);
  EXPECT_EQ(original.device(), device());
  const int* memory = original.data();
  original.copy_from(host);
  EXPECT_EQ(original.data(), memory);
  Buffer<int> twin(device(), {4}, 0);
  original.copy_to({twin.data(), 4}, device());
  EXPECT_EQ(twin.to_vector(), (Ints{1, 2, 3, 4}));
  EXPECT_FAILS(twin.copy_from(Ints{1, 2}), "has 4 elements, not 2");

  twin.fill(5);
  swap(twin, host);
  EXPECT_EQ(host.device(), device());
  EXPECT_EQ(host.get({0}), 5);
  host.clear();
  EXPECT_TRUE(host.empty());
  EXPECT_EQ(host.capacity(), 4);
}

TEST_P(Arrays, HoldsVectorsStructsAndBools) {
  Array<Rgb, 2> image(device(), {2, 1}, {1, 2, 3});
  image.resize({1, 2}, {4, 5, 6});
  EXPECT_EQ(image.to_vector(), (std::vector<Rgb>{{1, 2, 3}, {4, 5, 6}}));
  EXPECT_EQ(image.tensor().layout, (Layout{{1, 2, 3}, {3, 3, 1}, 0}));

  Buffer<Particle> particles(device());
  particles.append({1.5F, 2});
  particles.resize({2}, {2.5F, -1});
  EXPECT_EQ(particles.to_vector(), (std::vector<Particle>{{1.5F, 2}, {2.5F, -1}}));

  Buffer<bool> flags(device(), {true, false});
  flags.append(std::vector{true, true});
  EXPECT_EQ(flags.to_vector(), (std::vector{true, false, true, true}));
}

TEST_P(Arrays, AppendingIsAmortized) {
  Buffer<int> array(device());
  Ints model;
  int moves = 0;
  for (int i = 0; i < 1000; ++i) {
    const int64_t before = array.capacity();
    array.append(i);
    model.push_back(i);
    moves += array.capacity() != before ? 1 : 0;
  }
  EXPECT_EQ(moves, 11);
  array.append(array);
  array.append(Buffer<int>(Device::cpu, {-1, -2}));
  array.append(Ints{-3});
  array.append({-4, -5});
  for (int i = 0; i < 1000; ++i) model.push_back(i);
  model.insert(model.end(), {-1, -2, -3, -4, -5});
  EXPECT_EQ(array.to_vector(), model);
}

TEST_P(Arrays, RandomResizesAndWritesMatchAModel) {
  using Place = std::array<int64_t, 3>;
  Random random(51);
  Array<int, 3> array(device());
  std::map<Place, int> model;
  Place sizes{};
  for (int step = 0; step < 300; ++step) {
    sizes[random.between(0, 2)] = random.between(0, 6);
    if (step % 5 == 0) sizes[random.between(0, 2)] = random.between(1, 6);
    array.resize(sizes, step);
    std::map<Place, int> next;
    Ints expected;
    for (int64_t i = 0; i < sizes[0] * sizes[1] * sizes[2]; ++i) {
      const Place place{i % sizes[0], i / sizes[0] % sizes[1], i / sizes[0] / sizes[1]};
      next[place] = model.contains(place) ? model[place] : step;
      if (random.between(0, 19) == 0) array.set(place, next[place] = -step);
      expected.push_back(next[place]);
    }
    model = next;
    ASSERT_EQ(array.to_vector(), expected) << "step " << step;
  }
}

}  // namespace
}  // namespace tensorloupe::test
