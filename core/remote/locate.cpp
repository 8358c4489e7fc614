#include "core/remote/locate.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/base/names.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/hub_cache.h"
#include "core/formats/json/fields.h"
#include "core/formats/limits.h"
#include "core/formats/model_config.h"
#include "core/formats/shards.h"
#include "core/remote/block_cache.h"
#include "core/remote/hub.h"
#include "core/remote/remote_file.h"

namespace tensorloupe::remote {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostRemoteFiles = 20'000;

// Errors are dropped: whoever needs the file meets them again, and can say what it was for.
void side_by_side(const std::vector<std::string>& names, const std::function<void(size_t)>& work) {
  constexpr size_t kConnections = 8;
  Progress shared;
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::min(kConnections, names.size()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      const ProgressScope scope(shared);
      for (size_t index = 0; !shared.cancelled && (index = next++) < names.size();) {
        try {
          work(index);
        } catch (const Error&) {
          continue;
        }
      }
    });
  }
  try {
    for (const std::future<void>& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) report_progress(0, 1);
    }
  } catch (const Cancelled&) {
    shared.cancelled = true;
    throw;
  }
}

void fetch_header(const fs::path& path) {
  const InputFile file(path);
  uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (extension_of(path) != ".safetensors" || length > INT32_MAX) return;
  check_header_size(static_cast<int64_t>(length));
  file.read_text(sizeof length, static_cast<int64_t>(length));
}

bool is_plain_name(const fs::path& name) {
  const auto is_hidden = [](const fs::path& word) {
    return word.empty() || (word.native().starts_with('.') && word != ".metadata");
  };
  return !name.empty() && name.is_relative() && printable(name.native()) == name.native() &&
         std::ranges::none_of(name, is_hidden);
}

// Others may not see what this user has opened, nor plant bytes.
void make_private_cache() {
  if (cache_folder().empty()) fail("there is no folder for a cache; set HOME or XDG_CACHE_HOME");
  std::error_code told_when_writing;
  fs::create_directories(cache_folder(), told_when_writing);
  fs::permissions(cache_folder(), fs::perms::owner_all, told_when_writing);
}

fs::path locate_on_hub(HubAddress address) {
  const std::optional<HubListing> listing = listing_of(address);
  if (!listing) {
    const fs::path id = fmt("{}@{}/{}", address.repository, address.revision, address.file);
    if (!is_cached_model(id)) fail("it is in no cache, and HF_HUB_OFFLINE is set");
    return locate_model(id);
  }
  address.revision = listing->commit;
  const std::string wanted = std::exchange(address.file, "");
  const fs::path root = stand_in_folder() / digest_of(address.text()) / fs::path(address.repository).filename();
  const bool is_file = std::ranges::count(listing->files, wanted) > 0;
  const std::string folder = is_file ? fs::path(wanted).parent_path().string() : wanted;
  const std::string start = folder.empty() ? "" : folder + "/";
  // A model may be in a folder below.
  std::vector<std::string> names;
  std::ranges::copy_if(listing->files, std::back_inserter(names), [&](const std::string& name) {
    return name.starts_with(start) && std::count(name.begin() + std::ssize(start), name.end(), '/') <= 1 &&
           is_plain_name(name);
  });
  if (is_file ? !is_plain_name(wanted) : names.empty()) fail("the model has no file or folder {}", in_quotes(wanted));
  if (is_file && names.size() > kMostRemoteFiles) names = {wanted};
  if (names.size() > kMostRemoteFiles) fail("the folder has over {} files; name one", with_commas(kMostRemoteFiles));
  names.push_back(folder);
  for (const std::string& name : names) {
    address.file = name;
    StandIn{address.text(), listing->commit}.write(root / name);
  }
  const bool is_one_file = is_file && !wanted.ends_with(".json");
  const FileNames set = is_one_file && wanted.ends_with(".gguf") ? siblings_of(wanted, {}) : FileNames();
  std::erase_if(names, [&](const std::string& name) {
    const bool is_shard = fs::path(name).parent_path() == folder && matches_glob(name, "*-of-*.safetensors");
    return is_one_file ? !set.contains(name) : !is_shard;
  });
  side_by_side(names, [&](size_t index) { fetch_header(root / names[index]); });
  return wanted.empty() ? root : root / wanted;
}

FileNames shards_in_index(const StandIn& index) {
  const std::shared_ptr<IndirectBytes> file = open_remote_file(index);
  check_header_size(file->size());
  std::string text(file->size(), '\0');
  file->read(0, std::as_writable_bytes(std::span(text)));
  const Json root = parse_json(text);
  FileNames shards;
  for (const Json& shard : nested(root, {"weight_map"})) {
    if (shard.is_string()) shards.insert(shard.get<std::string>());
  }
  return shards;
}

// What readers look for beside such a file.
FileNames companions_of(const std::string& name) {
  const std::string extension = extension_of(name);
  if (extension == ".onnx") return {name + ".data", name + "_data"};
  if (extension == ".msgpack") return {"config.json", fs::path(name).stem().string() + ".config.json"};
  if (!is_one_of(extension, {".safetensors", ".bin", ".json"})) return {};
  return {"config.json", "quantize_config.json", "quant_config.json", "hf_quant_config.json", "adapter_config.json"};
}

// A server does not list its folders, so the files that belong with this one are asked for by name.
fs::path locate_on_server(const Url& url) {
  const std::string name = unescaped(url.path.substr(url.path.rfind('/') + 1));
  if (!is_plain_name(name) || name.find('/') != std::string::npos)
    fail("a server does not list its folders; name a file, or a model's index");
  const StandIn first = stand_in_for_url(url.whole);
  FileNames others = name.ends_with(".index.json") ? shards_in_index(first)
                     : name.ends_with(".gguf")     ? siblings_of(name, {})
                                                   : FileNames();
  const FileNames needed = others;
  others.merge(companions_of(name));
  std::erase_if(others, [&](const std::string& other) { return other == name || !is_plain_name(other); });
  if (others.size() > kMostRemoteFiles) fail("it is in over {} files", with_commas(kMostRemoteFiles));
  const std::string bare = url.whole.substr(0, url.whole.find('?'));
  std::vector<std::string> names(others.begin(), others.end());
  std::vector<StandIn> stand_ins(names.size());
  std::vector<std::string> errors(names.size());
  side_by_side(names, [&](size_t index) {
    try {
      stand_ins[index] =
          stand_in_for_url(bare.substr(0, bare.rfind('/') + 1) + escaped(names[index]) + url.whole.substr(bare.size()));
    } catch (const Error& error) {
      errors[index] = error.what();
    }
  });
  // A shard that is not there is a finding, and a config may well not be.
  for (size_t i = 0; i < names.size(); ++i) {
    if (!errors[i].empty() && !errors[i].ends_with("(404)") && needed.contains(names[i]))
      fail("{}: {}", printable(names[i]), errors[i]);
  }
  names.push_back(name);
  stand_ins.push_back(first);
  std::string identity;
  for (const StandIn& each : stand_ins) identity += fmt("{}\n{}\n", each.address, each.version);
  const fs::path root = stand_in_folder() / digest_of(identity) / url.host;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!stand_ins[i].address.empty()) stand_ins[i].write(root / names[i]);
  }
  side_by_side(names, [&](size_t index) { fetch_header(root / names[index]); });
  return root / name;
}

fs::path locate(const std::string& address) {
  make_private_cache();
  const std::optional<HubAddress> on_hub = HubAddress::of(address);
  return on_hub ? locate_on_hub(*on_hub) : locate_on_server(Url(address));
}

}  // namespace

void allow_fetching() { remote_access() = {locate, open_remote_file}; }

}  // namespace tensorloupe::remote
