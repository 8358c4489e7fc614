#include "tensorloupe/json.h"

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

using nlohmann::json;
using Floats = std::vector<float>;

class JsonConversions : public OnEachBackend {};
RUN_ON_EACH_BACKEND(JsonConversions);

TEST_P(JsonConversions, ABufferIsItsBytes) {
  const json written = Buffer<Half>(device(), {Half(1), Half(-2)});
  EXPECT_EQ(written.dump(), R"({"bytes":[0,60,0,192],"subtype":null})");
  for (const json& form : {written, json::parse(written.dump()), json::from_msgpack(json::to_msgpack(written))}) {
    Buffer<Half> buffer(device(), {9}, Half(0));
    form.get_to(buffer);
    ASSERT_EQ(buffer.size(), 2);
    EXPECT_EQ(static_cast<double>(buffer.get({1})), -2);
    EXPECT_EQ(buffer.device(), device());
  }
  EXPECT_TRUE(json(Buffer<float>(device())).get<Buffer<float>>().empty());
}

TEST_P(JsonConversions, BadBytesAreRefusedAndChangeNothing) {
  Buffer<uint16_t> buffer(device(), {7});
  for (const auto& [text, message] : {std::pair("[1, 2]", "found array"),
                                      {"\"ab\"", "found string"},
                                      {"null", "found null"},
                                      {R"({"bytes": 3})", "found object"},
                                      {R"({"bytes": [1, 256]})", "0 to 255"},
                                      {R"({"bytes": [-1, 2]})", "0 to 255"},
                                      {R"({"bytes": [1.5, 2]})", "0 to 255"},
                                      {R"({"bytes": [true, 2]})", "0 to 255"},
                                      {R"({"bytes": [1, 2, 3]})", "3 bytes are not a whole number of 2-byte"}}) {
    EXPECT_FAILS(json::parse(text).get_to(buffer), message);
  }
  EXPECT_FAILS(json::binary({1, 2, 3}).get_to(buffer), "whole number");
  EXPECT_EQ(buffer.to_vector(), std::vector<uint16_t>{7});
}

TEST_P(JsonConversions, AMatrixKeepsItsShapeAndValues) {
  const ColumnMajorMatrix<float> strided(device(), 2, 3, Order::column_major, 4);
  strided.copy_from(Floats{1, 4, 2, 5, 3, 6});
  const json written = json::parse(json(strided).dump());
  EXPECT_EQ(written["shape"], json({2, 3}));
  EXPECT_EQ(written["layout"], "col");
  EXPECT_EQ(written.get<RowMajorMatrix<float>>().to_vector(), (Floats{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(written.get<Matrix<float>>().to_vector(), strided.to_vector());
  EXPECT_FAILS(written.get<Matrix<int>>(), "of i32, not f32");

  const Matrix<float> whole(device(), 2, 4);
  whole.memset(0);
  Matrix<float> part = whole.slice_columns(1, 3);
  written["data"].get_to(part);
  EXPECT_EQ(whole.to_vector(), (Floats{0, 1, 4, 2, 0, 5, 3, 6}));
  part = whole.slice_columns(0, 2);
  EXPECT_FAILS(written["data"].get_to(part), "takes 16 bytes, but \"data\" holds 24");
  EXPECT_FAILS(written.get_to(part), "does not own");
}

TEST(JsonValues, AnEntryOfOurFilesIsAMatrix) {
  json entry = json::parse(R"({"dtype": "f32", "shape": [2, 2], "layout": "col", "values": [[0.1, "-inf"], [3, 4]]})");
  EXPECT_EQ(entry.get<Matrix<float>>().to_vector(), (Floats{0.1F, 3, -INFINITY, 4}));
  entry["shape"][1] = int64_t{1} << 40;
  EXPECT_FAILS(entry.get<Matrix<float>>(), "are not 2 lists of");
}

TEST_P(JsonConversions, NarrowElementsArePacked) {
  using Nibble = NarrowFloat<DType::f4_e2m1>;
  const Matrix<Nibble> matrix(device(), 1, 3);
  matrix.copy_from(std::vector{Nibble(0.5), Nibble(-6), Nibble(1)});
  const json written = matrix;
  EXPECT_EQ(written["data"], json::binary({0xF1, 0x02}));
  EXPECT_EQ(values_of(written.get<Matrix<Nibble>>().tensor()), (std::vector<double>{0.5, -6, 1}));
}

}  // namespace
}  // namespace tensorloupe::test
