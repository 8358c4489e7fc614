#include "core/runs/watcher.h"

#include <fstream>

#include "core/base/text.h"
#include "core/store/rebuilds.h"
#include "core/store/tensor_cache.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

namespace fs = std::filesystem;

// The clock is ours, so the long waits take no time.
class Watching : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  void save(const std::string& file, const std::string& name, double value) {
    const TensorFile contents{.tensors = {{name, tensor_of_elements({Element::nearest(DType::f32, value)}, {1})}}};
    save_tensor_file(contents, folder_ / file, {.accepts_loss = true}, cache_);
  }

  // The values of the version that comes within `seconds`, if one does.
  std::vector<double> wait(Watcher& watcher, int seconds) {
    std::vector<double> values;
    for (const auto end = now_ + std::chrono::seconds(seconds); now_ < end && values.empty();
         now_ += Watcher::kInterval) {
      for (const NamedTensor& named : watcher.poll(now_).value_or(TensorFile()).tensors)
        values.push_back(values_of(cache_.open(named.tensor, TensorCache::Use::whole)).front());
    }
    return values;
  }

  fs::path folder_ = fs::path(testing::TempDir()) / fmt("watching-{}", std::random_device()());
  TensorCache cache_{Device::cpu};
  Watcher::Time now_;
};

TEST_F(Watching, OldAndNewShardsAreNotMixed) {
  const std::array shards{"m-1-of-2.safetensors", "m-2-of-2.safetensors"};
  save(shards[0], "a", 1);
  save(shards[1], "b", 1);
  Watcher watcher(folder_, {});
  EXPECT_EQ(wait(watcher, 1), (std::vector{1.0, 1.0}));
  save(shards[0], "a", 2);
  EXPECT_TRUE(wait(watcher, 5).empty());
  EXPECT_EQ(watcher.waiting_for(), "only some of the shards are new");
  save(shards[1], "b", 2);
  EXPECT_EQ(wait(watcher, 1), (std::vector{2.0, 2.0}));
  save(shards[1], "b", 3);
  EXPECT_EQ(wait(watcher, 12), (std::vector{2.0, 3.0}));
}

TEST_F(Watching, OneNumberedNameBesideAModelIsNoSeries) {
  fs::create_directory(folder_ / "2_Dense");
  save("2_Dense/model.safetensors", "w", 2);
  save("model.safetensors", "w", 1);
  Watcher watcher(folder_, {});
  EXPECT_EQ(wait(watcher, 1), std::vector{1.0});
}

TEST_F(Watching, AFolderThatIsOpenAsAModelStaysThatModel) {
  for (const char* name : {"1.npy", "2.npy", "model.safetensors"}) save(name, "w", 1);
  Watcher watcher(folder_, {});
  ASSERT_TRUE(watcher.start_from(open_tensor_file(folder_)));
  save("model.safetensors", "w", 7);
  EXPECT_EQ(wait(watcher, 1), std::vector{7.0});
}

TEST_F(Watching, ARunBeginsAtItsLastWholeStepAndEndsAtItsFinalOne) {
  for (const int step : {1, 2}) save(fmt("{}.npy", step), "w", step);
  fs::resize_file(folder_ / "2.npy", fs::file_size(folder_ / "2.npy") - 1);
  Watcher watcher(folder_, {});
  EXPECT_EQ(wait(watcher, 1), std::vector{1.0});
  EXPECT_TRUE(wait(watcher, 30).empty());
  save("final.npy", "w", 3);
  fs::last_write_time(folder_ / "final.npy", fs::last_write_time(folder_ / "2.npy") + std::chrono::seconds(5));
  EXPECT_EQ(wait(watcher, 1), std::vector{3.0});
}

TEST_F(Watching, AFileThatStaysOpenCountsOnceItIsQuiet) {
  save("w.npy", "w", 5);
  const std::ofstream writer(folder_ / "w.npy", std::ios::app);
  Watcher watcher(folder_ / "w.npy", {});
  EXPECT_TRUE(wait(watcher, 5).empty());
  EXPECT_EQ(wait(watcher, 7), std::vector{5.0});
  EXPECT_TRUE(wait(watcher, 20).empty());
}

}  // namespace
}  // namespace tensorloupe::test
