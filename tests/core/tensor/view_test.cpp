#include "tests/support/backends.h"

// tests/app/test_views.py compares expressions with NumPy.
namespace tensorloupe::test {
namespace {

TEST(View, TextReadsBackAsTheSameView) {
  Random random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape source = random.shape(4, 7);
    View view = random.view(source);
    if (view.rank() > 0 && random.between(0, 2) == 0) view.select(0, -1);
    if (random.between(0, 2) == 0) view.reshape({1, -1}).flip(1);
    ASSERT_EQ(parse_view(view.text(), source), view) << view.text();
  }
}

TEST(View, TextIsTheShortestForm) {
  const Shape shape{100, 50};
  EXPECT_EQ(parse_view("[10:60][5:15].T.T", shape).text(), "[15:25, :]");
  EXPECT_EQ(parse_view("[0:64:2]", shape).text(), "[0:64:2, :]");
  EXPECT_EQ(parse_view("[::-1][::-1]", shape).text(), "");
  EXPECT_EQ(parse_view(".T[0:4]", shape).text(), "[:, 0:4].T");
  EXPECT_EQ(parse_view(".reshape(-1).reshape(100, 50)", shape).text(), "");
}

TEST(View, OnlyAReshapeThatStridesCannotExpressCopies) {
  const Shape shape{6, 4, 10};
  const auto copies = [&](const char* text) {
    return parse_view(text, shape).resolve(Layout::dense(shape)).size() - 1;
  };
  for (const char* text :
       {"[::-2, 1, 3:].permute(1, 0)", ".reshape(24, 10)", "[:, :, ::2].reshape(-1)", ".T.reshape(2, 5, 4, 6)",
        "[::2].reshape(3, 40)", "[::-1, ::-1, ::-1].flatten()", "[:, None]", "[0:0].T.reshape(0, 7)"}) {
    EXPECT_EQ(copies(text), 0) << text;
  }
  for (const char* text : {".T.reshape(-1)", "[:, :, :9].reshape(6, 36)", "[::2].reshape(12, 10)"})
    EXPECT_EQ(copies(text), 1) << text;
}

TEST(View, SourceIndexSeesThroughACopy) {
  EXPECT_EQ(parse_view(".T.reshape(-1)[::-1]", {2, 3}).source_index({1}), (Index{0, 2}));
}

TEST(Layout, RefusesShapesThatOverflow) {
  EXPECT_THROW(element_count({int64_t{1} << 40, int64_t{1} << 40}), Error);
  EXPECT_THROW(element_count({0, int64_t{1} << 40, int64_t{1} << 40}), Error);
  EXPECT_THROW(element_count({-1}), Error);
}

}  // namespace
}  // namespace tensorloupe::test
