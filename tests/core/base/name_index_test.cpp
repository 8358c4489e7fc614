#include "core/base/name_index.h"

#include <map>

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

TEST(NameIndex, FindsTheFirstNumberOfEachNameAsAMapDoes) {
  Random random(5);
  for (const size_t count : {0, 1, 7, 1000}) {
    std::vector<std::string> names(count);
    NameIndex index(count);
    std::map<std::string, size_t> model;
    for (size_t i = 0; i < count; ++i) {
      names[i] = std::to_string(random.between(0, 1500));
      EXPECT_EQ(index.add(names[i]), model.emplace(names[i], i).second);
    }
    for (int number = 0; number <= 1500; ++number) {
      const auto expected = model.find(std::to_string(number));
      EXPECT_EQ(index.find(std::to_string(number)),
                expected == model.end() ? std::nullopt : std::optional(expected->second));
    }
  }
}

}  // namespace
}  // namespace tensorloupe::test
