#include "core/tensor/addressing.h"

#include <map>
#include <regex>
#include <set>

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

TEST(Addressing, FindsExactlyTheIndicesThatNameASlot) {
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    Layout layout{random.shape(4, 5), {}, 200};
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) layout.strides.push_back(random.between(-9, 9));
    std::map<int64_t, std::set<Index>> expected;
    for (int64_t i = 0; i < layout.count(); ++i) {
      const Index index = unravel(i, layout.shape);
      expected[layout.offset_of(index)].insert(index);
    }
    const Addressing addressing(layout);
    for (int64_t slot = reach_of(layout).first - 2; slot < reach_of(layout).end + 2; ++slot) {
      const std::vector<Index> found = addressing.indices_at(slot, 1000);
      ASSERT_EQ(std::set(found.begin(), found.end()), expected[slot]) << "trial " << trial;
      ASSERT_EQ(found.size(), expected[slot].size());
    }
  }
}

TEST(Addressing, SearchesAVastTensorAtOnce) {
  const Shape shape{1 << 20, 1 << 20};
  const Addressing every_third(parse_view("[::-1, ::3].T", shape).resolve(Layout::dense(shape)).front());
  const Index index{300'000, 1'000'000};
  EXPECT_EQ(every_third.indices_at(every_third.slot_of(index), 9), std::vector<Index>(1, index));
  EXPECT_TRUE(every_third.indices_at(every_third.slot_of(index) + 1, 9).empty());
}

TEST(IndexMap, GivesEachElementASlotOfItsOwnAndFindsItAgain) {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Shape shape{random.between(1, 3), random.between(1, 40), random.between(1, 70)};
    const IndexMap map(static_cast<IndexMap::Kind>(trial % 3), shape, {random.between(1, 6), random.between(1, 9)});
    int64_t filled = 0;
    for (int64_t slot = 0; slot < map.slots(); ++slot) {
      const std::optional<int64_t> position = map.position_at(slot);
      if (!position) continue;
      ++filled;
      ASSERT_EQ(map.slot_of(*position), slot) << map.name() << " " << shape_text(shape);
    }
    ASSERT_EQ(filled, element_count(shape));
  }
}

TEST(Addressing, WritesFormulasWithTheNumbersFilledIn) {
  using enum IndexMap::Kind;
  const Layout dense = Layout::dense({8, 8});
  const Index index{5, 6};
  EXPECT_EQ(Addressing({{3, 4}, {-4, 1}, 8}).formula(Index{1, 2}), "8 − 1×4 + 2×1 = 6");
  EXPECT_EQ(Addressing(dense).formula({}), "0 + i×8 + j×1");
  EXPECT_EQ(Addressing(dense, IndexMap(tiled, dense.shape)).formula(index), "tile 3×16 + 1×4 + 2 = 54");
  EXPECT_EQ(Addressing(dense, IndexMap(morton, dense.shape)).formula(index),
            "interleave(0b101, 0b110) = 0b110110 = 54");
  EXPECT_EQ(Addressing(dense, IndexMap(swizzled, dense.shape)).formula(index), "5×8 + (6 xor 5) = 43");
}

TEST(Addressing, RefusesToLeaveTheBufferAndNamesTheElement) {
  EXPECT_NO_THROW(check_inside_buffer({{3, 4}, {4, 1}, 0}, 12));
  EXPECT_FAILS(check_inside_buffer({{3, 4}, {4, 1}, 1}, 12),
               "[2, 3] would lie at 1 + 2×4 + 3×1 = 12, but the buffer ends at 11");
  EXPECT_FAILS(check_inside_buffer({{3, 4}, {-4, 1}, 7}, 12), "[2, 0] would lie at 7 − 2×4 + 0×1 = -1, before");
}

TEST(Addressing, EveryReshapeThatCopiesHasTwoUnequalStepsToShow) {
  Random random(3);
  const std::regex sentence(
      R"(From \[(.*)\] to \[(.*)\] is (\S+) in memory, but from \[(.*)\] to \[(.*)\] is (\S+)\. One .*)");
  int copies = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Shape source = random.shape(4, 7);
    const Layout layout = random.view(source).resolve(Layout::dense(source)).front();
    Shape target{layout.count()};
    for (int cut = 0; cut < 6; ++cut) {
      if (const int64_t size = random.between(2, 6); target.front() % size == 0) {
        target.front() /= size;
        target.push_back(size);
      }
    }
    if (layout.reshaped(target)) continue;
    ++copies;
    const std::string reason = why_reshape_copies(layout, target);
    std::smatch parts;
    ASSERT_TRUE(std::regex_match(reason, parts, sentence)) << shape_text(layout.shape) << " to " << shape_text(target);
    const auto address = [&](int part) {
      return layout.offset_of(unravel(ravel(parse_sizes(parts.str(part), ""), target), layout.shape));
    };
    EXPECT_EQ(address(2) - address(1), std::stoll(parts[3]));
    EXPECT_EQ(address(5) - address(4), std::stoll(parts[6]));
    EXPECT_NE(parts[3], parts[6]);
  }
  EXPECT_GT(copies, 500);
}

}  // namespace
}  // namespace tensorloupe::test
