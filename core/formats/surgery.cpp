#include "core/formats/surgery.h"

#include <algorithm>
#include <regex>
#include <set>
#include <unordered_map>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

// std::regex recurses for each character.
constexpr size_t kLongestMatched = 2000;

std::string_view layer_of(std::string_view name) { return name.substr(0, name.rfind('.') + 1); }

// A packed weight: its codes first, then its scales and whatever else its layer keeps for them.
struct PackedGroup {
  std::string weight;
  std::vector<size_t> members;
  std::optional<size_t> decoded;
};

std::vector<PackedGroup> packed_groups(const TensorFile& file) {
  std::unordered_map<std::string_view, size_t> indices;
  std::unordered_map<const Decoding*, size_t> decoded;
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    const NamedTensor& named = file.tensors[index];
    if (named.is_packed) indices.emplace(named.name, index);
    if (named.decoding) decoded.emplace(named.decoding.get(), index);
  }
  std::vector<PackedGroup> groups;
  std::set<size_t> placed;
  std::unordered_map<std::string_view, size_t> by_layer;
  const auto add = [&](const std::string& weight, std::span<const std::string> parts, const Decoding* decoding) {
    if (!indices.contains(parts.front())) return;
    by_layer.emplace(layer_of(weight), groups.size());
    PackedGroup& group = groups.emplace_back(weight);
    for (const std::string& part : parts) {
      if (indices.contains(part)) placed.insert(group.members.emplace_back(indices[part]));
    }
    if (decoded.contains(decoding)) group.decoded = decoded[decoding];
  };
  for (const auto& decoding : file.decodings) add(decoding->name, decoding->parts, decoding.get());
  for (const Undecoded& weight : file.not_decoded) add(weight.name, weight.parts, nullptr);
  for (const auto& [name, index] : indices) {
    if (const auto group = by_layer.find(layer_of(name)); !placed.contains(index) && group != by_layer.end())
      groups[group->second].members.push_back(index);
  }
  return groups;
}

// The name of a part, once what it belongs to goes from `before` to `after`.
std::string following(const std::string& part, const std::string& before, const std::string& after) {
  if (part.starts_with(before)) return after + part.substr(before.size());
  const std::string_view layer = layer_of(before);
  if (!part.starts_with(layer)) return part;
  return fmt("{}{}", layer_of(after).empty() && !layer.empty() ? after + "." : layer_of(after),
             part.substr(layer.size()));
}

// The decoded weight's name, after its codes have had theirs.
std::string weight_after(const std::string& weight, const std::string& old_codes, const std::string& new_codes) {
  return old_codes == new_codes ? weight : following(weight, old_codes, new_codes);
}

std::vector<NewName> names_by(const TensorFile& file, const std::function<std::string(const std::string&)>& rule) {
  std::vector<std::string> names;
  for (const NamedTensor& named : file.tensors) {
    report_progress(std::ssize(names), std::ssize(file.tensors));
    names.push_back(named.decoding ? named.name : rule(named.name));
  }
  for (const auto& [weight, members, decoded] : packed_groups(file)) {
    const std::string& codes = file.tensors[members.front()].name;
    const bool codes_lead = names[members.front()] != codes;
    const std::string& before = codes_lead ? codes : weight;
    const std::string after = codes_lead ? names[members.front()] : rule(weight);
    for (const size_t member : before == after ? std::vector<size_t>() : members) {
      if (names[member] == file.tensors[member].name) names[member] = following(names[member], before, after);
    }
    if (decoded) names[*decoded] = weight_after(weight, codes, names[members.front()]) + kDecodedSuffix;
  }
  std::vector<NewName> changed;
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index] != file.tensors[index].name) changed.push_back({index, std::move(names[index])});
  }
  return changed;
}

void check_has_names(const TensorFile& file) {
  if (file.trainer) fail("a tiny-cuda-nn file is one run of parameters, with no names; save it as safetensors first");
}

void sort_by_name(TensorFile& file) {
  if (!file.keeps_order) std::ranges::stable_sort(file.tensors, natural_less, &NamedTensor::name);
}

// Python's \1 and \g<1>, as std::regex has them.
std::string with_dollars(const std::string& replacement, size_t groups) {
  const std::string text = std::regex_replace(replacement, std::regex(R"(\\(?:g<(\d)>|(\d)))"), "$$0$1$2");
  const std::regex group(R"(\$(\$|\d\d?))");
  for (auto use = std::sregex_iterator(text.begin(), text.end(), group); use != std::sregex_iterator(); ++use) {
    if (const int64_t number = parse_integer(use->str(1)).value_or(0); std::cmp_greater(number, groups))
      fail("the new name uses group {}, but the pattern has {}", number,
           counted(static_cast<int64_t>(groups), "group"));
  }
  return text;
}

}  // namespace

std::vector<NewName> names_by_pattern(const TensorFile& file, const std::string& pattern,
                                      const std::string& replacement) {
  if (pattern.empty()) fail("the pattern is empty; ^ stands for the start of every name");
  if (pattern.size() > kLongestMatched) fail("a pattern may have up to {} bytes", with_commas(kLongestMatched));
  try {
    const std::regex expression(pattern);
    const std::string format = with_dollars(replacement, expression.mark_count());
    return names_by(file, [&](const std::string& name) {
      if (name.size() > kLongestMatched) fail("the name {} is too long to match", in_quotes(name));
      return std::regex_replace(name, expression, format);
    });
  } catch (const std::regex_error& error) {
    fail("{} is not a regular expression: {}", in_quotes(pattern), error.what());
  }
}

std::string pattern_for(std::string_view text, bool is_whole_name) {
  return fmt("^{}{}", std::regex_replace(std::string(text), std::regex(R"([\\^$.|?*+()\[\]{}])"), R"(\$&)"),
             is_whole_name ? "$" : "");
}

std::string replacement_for(std::string_view text) {
  return std::regex_replace(std::string(text), std::regex(R"(\$)"), "$$$$");
}

std::string clash_among(const TensorFile& file, std::span<const NewName> names) {
  std::vector<std::string_view> after;
  after.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) after.emplace_back(named.name);
  for (const auto& [tensor, name] : names) {
    if (name.empty() || std::ssize(name) > kLongestName)
      return fmt("{} would have {}", in_quotes(after[tensor]), name.empty() ? "no name" : "too long a name");
    after[tensor] = name;
  }
  std::unordered_map<std::string_view, size_t> owners(after.size());
  for (size_t index = 0; index < after.size(); ++index) {
    if (const auto [owner, is_new] = owners.emplace(after[index], index); !is_new) {
      return fmt("{} and {} would both be named {}", in_quotes(file.tensors[owner->second].name),
                 in_quotes(file.tensors[index].name), in_quotes(after[index]));
    }
  }
  return "";
}

std::string warning_about(const TensorFile& file, std::span<const NewName> names) {
  for (const auto& [tensor, name] : names) {
    const std::string& old = file.tensors[tensor].name;
    if (file.tensors[tensor].is_packed && old.substr(layer_of(old).size()) != name.substr(layer_of(name).size()))
      return fmt("{} is part of a packed weight, which may not be recognized with {}", in_quotes(old), in_quotes(name));
  }
  return "";
}

void rename_tensors(TensorFile& file, std::span<const NewName> names) {
  check_has_names(file);
  if (const std::string clash = clash_among(file, names); !clash.empty()) throw Error(clash);
  std::unordered_map<std::string, std::string> new_names;
  for (const auto& [tensor, name] : names) new_names.emplace(std::exchange(file.tensors[tensor].name, name), name);
  const auto follow = [&](std::string& name) {
    if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
  };
  std::unordered_map<std::shared_ptr<const Decoding>, std::shared_ptr<const Decoding>> successors;
  for (std::shared_ptr<const Decoding>& decoding : file.decodings) {
    Decoding next = *decoding;
    std::ranges::for_each(next.parts, follow);
    if (!next.is_update) next.name = weight_after(next.name, decoding->parts.front(), next.parts.front());
    decoding = successors[decoding] = std::make_shared<const Decoding>(std::move(next));
  }
  for (NamedTensor& named : file.tensors) {
    if (named.decoding) named.decoding = successors.at(named.decoding);
  }
  for (Undecoded& weight : file.not_decoded) {
    follow(weight.name);
    std::ranges::for_each(weight.parts, follow);
  }
  if (file.gguf) {
    auto source = std::make_shared<gguf::Source>(*file.gguf);
    for (std::string& name : source->tensor_order) {
      if (new_names.contains(name) && gguf::can_name_a_tensor(new_names[name])) follow(name);
    }
    file.gguf = std::move(source);
  }
  sort_by_name(file);
}

std::vector<size_t> choose_with_packed(const TensorFile& file, const std::string& pattern) {
  std::vector<size_t> chosen;
  bool is_exact = false;
  for (const PackedGroup& group : packed_groups(file)) {
    if (group.weight == pattern || matches_glob(group.weight, pattern)) chosen.push_back(group.members.front());
    is_exact = is_exact || group.weight == pattern;
  }
  try {
    if (!is_exact) std::ranges::copy(choose_tensors(file, std::span(&pattern, 1)), std::back_inserter(chosen));
  } catch (const Error&) {
    if (chosen.empty()) throw;
  }
  return chosen;
}

std::vector<size_t> with_their_parts(const TensorFile& file, std::span<const size_t> tensors) {
  const std::set<size_t> asked(tensors.begin(), tensors.end());
  std::set<size_t> all = asked;
  std::set<size_t> needed;
  for (const auto& [weight, members, decoded] : packed_groups(file)) {
    const bool goes = asked.contains(members.front()) || (decoded && asked.contains(*decoded));
    (goes ? all : needed).insert(members.begin(), members.end());
    if (goes && decoded) all.insert(*decoded);
  }
  std::erase_if(all, [&](size_t index) { return needed.contains(index) && !asked.contains(index); });
  return {all.begin(), all.end()};
}

void delete_tensors(TensorFile& file, std::span<const size_t> tensors) {
  check_has_names(file);
  std::set<std::string> gone;
  for (const size_t index : with_their_parts(file, tensors)) gone.insert(file.tensors[index].name);
  const auto is_gone = [&](const std::string& name) { return gone.contains(name); };
  for (const NamedTensor& named : file.tensors) {
    if (!is_update(named) || (!is_gone(named.name) && std::ranges::none_of(named.decoding->parts, is_gone))) continue;
    if (is_gone(named.name)) gone.insert(named.decoding->parts.begin(), named.decoding->parts.end());
    gone.insert(named.name);
  }
  for (const auto& decoding : file.decodings) {
    if (decoding->is_update) continue;
    const auto lost = std::ranges::find_if(decoding->parts, is_gone);
    if (lost != decoding->parts.end() && !is_gone(decoding->parts.front()))
      fail("{} cannot be decoded without {}; delete the weight, and its parts go too", in_quotes(decoding->name),
           in_quotes(*lost));
  }
  if (gone.size() == file.tensors.size()) fail("that would leave no tensors");
  std::erase_if(file.decodings, [&](const auto& decoding) { return std::ranges::any_of(decoding->parts, is_gone); });
  std::erase_if(file.not_decoded, [&](const Undecoded& weight) { return is_gone(weight.name); });
  for (Undecoded& weight : file.not_decoded) std::erase_if(weight.parts, is_gone);
  std::erase_if(file.tensors, [&](const NamedTensor& named) { return is_gone(named.name); });
  file.deleted = file.deleted.empty() && gone.size() == 1 ? "the deleted tensor " + in_quotes(*gone.begin())
                                                          : "the deleted tensors";
}

void add_tensor(TensorFile& file, NamedTensor named) {
  if (named.name.empty()) fail("the new tensor needs a name");
  if (std::ranges::count(file.tensors, named.name, &NamedTensor::name) > 0)
    fail("there is a tensor named {} already", in_quotes(named.name));
  named.id = 0;
  named.part = file.tensors.empty() ? 0 : file.tensors.back().part;
  file.tensors.push_back(std::move(named));
}

void copy_tensor_from(TensorFile& file, const TensorFile& source, size_t tensor, const std::string& name) {
  TensorFile part;
  for (const size_t index : with_their_parts(source, std::span(&tensor, 1)))
    part.tensors.push_back(source.tensors[index]);
  check_undamaged(part.tensors);
  if (is_update(source.tensors[tensor]))
    part.tensors = {{source.tensors[tensor].weight_name(), source.tensors[tensor].tensor}};
  const auto is_here = [&](const std::string& each) {
    return std::ranges::count(part.tensors, each, &NamedTensor::name) > 0;
  };
  for (const auto& decoding : source.decodings) {
    if (decoding->is_update || !is_here(decoding->parts.front())) continue;
    part.decodings.push_back(decoding);
    for (const std::string& shared : decoding->parts) {
      if (!is_here(shared)) part.tensors.push_back(*std::ranges::find(source.tensors, shared, &NamedTensor::name));
    }
  }
  std::ranges::copy_if(source.not_decoded, std::back_inserter(part.not_decoded), is_here, &Undecoded::name);
  const std::string& old_name = source.tensors[tensor].weight_name();
  rename_tensors(part, names_by(part, [&](const std::string& each) { return each == old_name ? name : each; }));

  TensorFile result = file;
  for (NamedTensor& named : part.tensors) add_tensor(result, std::move(named));
  std::ranges::move(part.decodings, std::back_inserter(result.decodings));
  std::ranges::move(part.not_decoded, std::back_inserter(result.not_decoded));
  sort_by_name(result);
  file = std::move(result);
}

void set_metadata(TensorFile& file, const std::string& key, const std::optional<std::string>& value) {
  if (key.empty()) fail("the key is empty");
  if (file.trainer) fail("a tiny-cuda-nn file has no metadata of its own; save it as safetensors first");
  if (!value && !file.metadata.contains(key)) fail("there is no key {}", in_quotes(key));
  if (value && file.long_lists.contains(key)) fail("{} is a long list, which can only be removed", in_quotes(key));
  std::optional<std::string> shown = value;
  if (file.gguf) {
    auto source = std::make_shared<gguf::Source>(*file.gguf);
    shown = in_context("key " + in_quotes(key), [&] { return gguf::set_entry(*source, key, value); });
    file.gguf = std::move(source);
  }
  file.chosen_keys.insert(key);
  if (shown) {
    file.metadata[key] = *shown;
  } else {
    file.metadata.erase(key);
    file.long_lists.erase(key);
  }
}

}  // namespace tensorloupe
