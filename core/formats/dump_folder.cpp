#include "core/formats/dump_folder.h"

#include <algorithm>
#include <map>

#include "core/base/names.h"
#include "core/base/progress.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

struct Dump {
  std::string file;
  std::string name;
  std::optional<int64_t> index;
};

// "007_mlp.npy", or SGLang's "step=0___rank=0___dump_index=7___name=mlp___layer_id=2.pt". Two runs may number one
// step differently, so the number is no part of its name.
Dump dump_named(const std::string& file) {
  Dump dump{file, std::filesystem::path(file).stem().string()};
  if (dump.name.find("dump_index=") != std::string::npos) {
    constexpr std::string_view kBetween = "___";
    std::vector<std::string> kept;
    for (size_t first = 0, end = 0; first < dump.name.size(); first = end + kBetween.size()) {
      end = std::min(dump.name.find(kBetween, first), dump.name.size());
      const std::string part = dump.name.substr(first, end - first);
      const std::string value = part.substr(part.find('=') + 1);
      if (part.starts_with("dump_index=")) {
        dump.index = parse_integer(value);
      } else {
        kept.insert(part.starts_with("name=") ? kept.begin() : kept.end(), part.starts_with("name=") ? value : part);
      }
    }
    dump.name = join(kept, " ");
  } else if (const size_t end = dump.name.find_first_not_of("0123456789");
             end > 0 && end < dump.name.size() - 1 && (dump.name[end] == '_' || dump.name[end] == '-')) {
    dump.index = parse_integer(dump.name.substr(0, end));
    if (dump.index) dump.name.erase(0, end + 1);
  }
  return dump;
}

TensorFile read_one(const SharedFile& file, const std::string& name) {
  TensorFile one = read_by_content(file);
  std::erase_if(one.tensors, [](const NamedTensor& named) { return named.name.starts_with("meta."); });
  // Several must be the parts of a tuple. Otherwise it is a model.
  for (NamedTensor& named : one.tensors) {
    const std::string part = named.name.substr(named.name.starts_with("value.") ? named.name.find('.') + 1 : 0);
    if (one.tensors.size() > 1 && !parse_integer(part))
      fail("it holds {}, not one", counted(std::ssize(one.tensors), "tensor"));
    named.name = one.tensors.size() == 1 || part == "0" ? name : fmt("{}[{}]", name, part);
  }
  one.metadata.clear();
  return one;
}

}  // namespace

std::optional<TensorFile> read_dump_folder(const std::filesystem::path& folder, const FileNames& names) {
  std::vector<Dump> dumps;
  for (const std::string& name : names) {
    const std::string extension = extension_of(name);
    if (!name.starts_with('.') &&
        (extension == ".npy" || extension == ".pt" || extension == ".pth" || extension == ".safetensors"))
      dumps.push_back(dump_named(name));
  }
  if (dumps.size() < 2) return std::nullopt;
  const bool are_numbered =
      2 * std::ranges::count_if(dumps, [](const Dump& dump) { return !dump.index; }) < std::ssize(dumps);
  std::ranges::sort(dumps, natural_less, &Dump::file);
  if (are_numbered)
    std::ranges::stable_sort(dumps, {}, [](const Dump& dump) { return dump.index.value_or(INT64_MAX); });
  TensorFile whole;
  std::map<std::string, int> uses;
  for (const Dump& dump : dumps) {
    report_progress(&dump - dumps.data(), std::ssize(dumps));
    const int use = ++uses[dump.name];
    add_shard(whole, folder / dump.file, [&](const SharedFile& file) {
      return read_one(file, use == 1 ? dump.name : fmt("{} #{}", dump.name, use));
    });
    if (whole.tensors.empty() && whole.misses_a_shard) return std::nullopt;
  }
  if (whole.tensors.empty()) return std::nullopt;
  whole.metadata[kTraceKey] = are_numbered ? kInOrder : "in no known order";
  whole.partly_read = folder;
  return whole;
}

}  // namespace tensorloupe
