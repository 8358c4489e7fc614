#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "bench/rows.h"
#include "core/base/system.h"
#include "core/compute/memory.h"
#include "core/formats/tensor_file.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe::bench {
namespace {

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(tensor.storage.bytes, '\0');
  download(tensor, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

Milliseconds time_loading(Device device, const std::filesystem::path& file) {
  TensorCache cache(device);
  LazyTensor lazy;
  Tensor loaded;
  const double time = median_milliseconds(7, [&] {
    loaded = {};
    lazy = open_tensor_file(file).tensors.at(0).tensor;
    loaded = cache.open(lazy, TensorCache::Use::whole);
  });
  require(bytes_of(loaded) == InputFile(file).read_text(lazy.storage->file_offset().value(), loaded.storage.bytes),
          "load");
  return {{"load", time}};
}

// Both sides write a file. nlohmann/json is spared reading it.
Milliseconds time_json(const std::filesystem::path& folder) {
  std::vector<uint8_t> bytes(size_t{64} << 20);
  std::mt19937 dice(1);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(dice());
  const SeekableSource source{
      [&](int64_t offset, std::span<std::byte> out) { std::memcpy(out.data(), &bytes[offset], out.size()); }};
  const TensorFile file{
      "new",
      {{"w", {LazyStorage::read(std::ssize(bytes), source, "w"), DType::u8, Layout::dense({std::ssize(bytes)})}}}};
  const std::filesystem::path ours = folder / "ours.json";

  TensorCache cache(Device::cpu, 0);
  Milliseconds times;
  // Under a new name each time, since freeing the old file is no part of writing.
  const auto time_writing = [&](const std::function<void(const std::filesystem::path&)>& write) {
    std::vector<std::filesystem::path> paths;
    const double time =
        median_milliseconds(3, [&] { write(paths.emplace_back(folder / (std::to_string(paths.size()) + ".json"))); });
    for (const std::filesystem::path& path : paths) std::filesystem::remove(path);
    return time;
  };
  const auto save = [&](const std::filesystem::path& path) {
    save_tensor_file(file, path, {.encoding = JsonEncoding::bytes}, cache);
  };
  times["dump"] = time_writing(save);
  save(ours);
  const std::string text = InputFile(ours).read_text(0, InputFile(ours).size());
  times["write"] = time_writing([&](const std::filesystem::path& path) {
    OutputFile out(path);
    out.write(text);
    out.commit();
  });
  Tensor loaded;
  times["load"] = median_milliseconds(
      3, [&] { loaded = cache.open(open_tensor_file(ours).tensors.at(0).tensor, TensorCache::Use::whole); });
  require(std::memcmp(loaded.storage.data(), bytes.data(), bytes.size()) == 0, "JSON load");

  const nlohmann::json value = nlohmann::json::binary(bytes);
  times["nlohmann dump"] =
      time_writing([&](const std::filesystem::path& path) { std::ofstream(path) << value.dump(); });
  std::vector<uint8_t> parsed;
  times["nlohmann load"] = median_milliseconds(
      1, [&] { parsed = nlohmann::json::parse(text)["tensors"][0]["data"]["bytes"].get<std::vector<uint8_t>>(); });
  require(parsed == bytes, "JSON dump");

  return times;
}

}  // namespace tensorloupe::bench
