#include "core/analysis/file_scope.h"

#include <algorithm>

#include "core/analysis/compare/gguf_names.h"
#include "core/analysis/compare/merges.h"
#include "core/base/text.h"
#include "core/formats/format_table.h"

namespace tensorloupe {
namespace {

std::string reference(std::string_view letter, std::string_view name) {
  return fmt("{}[{}]", letter, formula_string(name));
}

}  // namespace

std::string file_letter(size_t number) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwyz";
  return (number < kLetters.size() ? "" : file_letter(number / kLetters.size() - 1)) +
         kLetters[number % kLetters.size()];
}

void FileScope::add(std::string letter, const TensorFile& file) { files_.emplace(std::move(letter), File{&file}); }

void FileScope::set_subject(const std::string& letter, const NamedTensor& named, std::string view) {
  seek_namesakes_of(letter, named);
  x_view_ = std::move(view);
  x_text_ = subject_text();
}

void FileScope::seek_namesakes_of(const std::string& letter, const NamedTensor& named) {
  subject_letter_ = letter;
  subject_ = &named;
}

std::vector<std::string> FileScope::letters() const {
  std::vector<std::string> all;
  all.reserve(files_.size());
  for (const auto& entry : files_) all.push_back(entry.first);
  return all;
}

const FileScope::File& FileScope::indexed(std::string_view letter) const {
  const File& file = files_.find(letter)->second;
  if (!file.entries.empty()) return file;
  for (const NamedTensor& named : file.file->tensors) {
    Entry& entry = file.entries[named.weight_name()];
    (named.decoding ? entry.decoded : entry.stored) = &named;
  }
  for (const auto& decoding :
       reads_as_stored ? std::span<const std::shared_ptr<const Decoding>>() : file.file->decodings) {
    Entry& entry = file.entries[decoding->name];
    if (!decoding->is_update || entry.stored == nullptr) entry.decoding = decoding.get();
    for (const std::string& part : decoding->parts) file.entries[part].is_part = !decoding->is_update;
  }
  return file;
}

std::vector<std::string_view> FileScope::names_in(std::string_view letter) const {
  std::vector<std::string_view> names;
  for (const auto& [name, entry] : indexed(letter).entries) {
    if (entry.decoding != nullptr || (entry.stored != nullptr && !entry.is_part)) names.push_back(name);
  }
  std::ranges::sort(names, natural_less);
  return names;
}

LazyTensor FileScope::tensor_of(const File& file, std::string_view letter, std::string_view name,
                                bool as_stored) const {
  const Entry& entry = file.entries.at(name);
  if (entry.decoding != nullptr && !as_stored) {
    if (entry.decoded != nullptr) return entry.decoded->tensor;
    std::vector<LazyTensor> parts;
    parts.reserve(entry.decoding->parts.size());
    for (const std::string& part : entry.decoding->parts) parts.push_back(tensor_of(file, letter, part, true));
    return entry.decoding->decode(parts);
  }
  if (entry.stored == nullptr) fail("{} is not stored, but decoded", in_quotes(name));
  const auto packed = std::ranges::find(file.file->not_decoded, name, &Undecoded::name);
  if (packed != file.file->not_decoded.end() && !as_stored && !reads_as_stored) {
    fail("{} holds codes ({}), which are not decoded; for the codes, write {}.stored[{}]", in_quotes(name),
         packed->scheme, letter, printable(formula_string(name)));
  }
  return entry.stored->tensor;
}

std::string FileScope::advice_on(std::string_view letter, std::string_view name) const {
  const std::vector<std::string_view> names = names_in(letter);
  const auto likeness = [&](std::string_view other) {
    const auto same_start = std::ranges::mismatch(name, other).in1 - name.begin();
    const auto same_end = std::mismatch(name.rbegin(), name.rend(), other.rbegin(), other.rend()).first - name.rbegin();
    return matches_filter(other, name) ? std::ssize(name) + 1 : std::min(same_start + same_end, std::ssize(name));
  };
  const auto best = std::ranges::max_element(names, {}, likeness);
  return best == names.end() || name.size() < 2 || 3 * likeness(*best) < 2 * std::ssize(name)
             ? ""
             : fmt("; did you mean {}?", in_quotes(*best));
}

Scope::Found FileScope::find(std::string_view letter, const std::string& name, bool as_stored) const {
  const File& file = indexed(letter);
  if (follows_renamed_arrays && file.entries.size() == 1 && !file.entries.contains(name) &&
      format_of(*file.file).is(Format::kHoldsOneArray | Format::kTable))
    return find(letter, std::string(file.entries.begin()->first), as_stored);
  Found found{.is_glob = !file.entries.contains(name)};
  std::vector<std::string_view> names{name};
  if (found.is_glob) {
    if (!file.file->incomplete.empty())
      fail("{} may be in what is missing: {}", in_quotes(name), file.file->incomplete);
    names = names_in(letter);
    if (as_stored) {
      names.clear();
      for (const auto& [each, entry] : file.entries) {
        if (entry.stored != nullptr) names.push_back(each);
      }
      std::ranges::sort(names, natural_less);
    }
    std::erase_if(names, [&](std::string_view each) { return !matches_glob(std::string(each), name); });
  }
  if (names.empty()) fail("{} has no tensor {}{}", letter, in_quotes(name), advice_on(letter, name));
  for (const std::string_view each : names)
    found.operands.push_back({std::string(letter), std::string(each), tensor_of(file, letter, each, as_stored)});
  return found;
}

bool FileScope::has_word(std::string_view word) const {
  if (!has_file(home_)) return false;
  const auto& entries = indexed(home_).entries;
  return entries.contains(word) || (word == "_" && has_subject()) ||
         (word == "x" && (has_subject() || entries.size() == 1));
}

std::string FileScope::subject_text() const {
  const bool is_codes = !subject_->decoding && holds_codes(*subject_) && !reads_as_stored;
  return reference(subject_letter_ + (is_codes ? ".stored" : ""), subject_->weight_name());
}

// Null unless the file is an adapter, and the subject's is not.
const AdapterTargets* FileScope::targets_of(std::string_view letter) const {
  const auto is_adapter = [&](const File& file) {
    if (!file.is_adapter) file.is_adapter = holds_adapter(*file.file);
    return *file.is_adapter;
  };
  const File& file = indexed(letter);
  const File& base = indexed(subject_letter_);
  if (!is_adapter(file) || is_adapter(base)) return nullptr;
  if (!file.targets) {
    auto targets = std::make_shared<const AdapterTargets>(*file.file, *base.file, *base.file);
    if (!targets->strays().empty())
      fail("the adapter is also for {}, which {} lacks", in_quotes(targets->strays().front()), subject_letter_);
    file.targets = std::move(targets);
  }
  return file.targets.get();
}

bool FileScope::is_idle_adapter(std::string_view letter) const {
  const AdapterTargets* targets = has_subject() && has_file(letter) ? targets_of(letter) : nullptr;
  const auto index = static_cast<size_t>(subject_ - indexed(subject_letter_).file->tensors.data());
  return targets != nullptr && targets->update_for(index) == nullptr && targets->replacement_for(index) == nullptr;
}

std::string FileScope::namesake_text(std::string_view letter) const {
  const File& file = indexed(letter);
  const std::string& name = subject_->weight_name();
  if (const AdapterTargets* targets = targets_of(letter)) {
    const auto index = static_cast<size_t>(subject_ - indexed(subject_letter_).file->tensors.data());
    if (const LazyTensor* whole = targets->replacement_for(index)) {
      const auto stored = std::ranges::find(file.file->tensors, *whole, &NamedTensor::tensor);
      return fmt("({} - {})", reference(letter, stored->name), subject_text());
    }
    const Update* update = targets->update_for(index);
    if (update == nullptr && is_for_each_tensor) return "0";
    if (update == nullptr) fail("the adapter {} has nothing for {}", letter, in_quotes(name));
    const Shape listed = find(letter, update->target, false).operands.front().tensor.layout.shape;
    const Shape turned = update->times(1).layout.shape;
    const Shape& wanted = subject_->tensor.layout.shape;
    return reference(letter, update->target) + (listed == turned ? "" : ".T") +
           (turned == wanted ? "" : fmt(".reshape({})", join(wanted, ", ")));
  }
  if (file.entries.contains(name)) return reference(letter, name);
  if (file.by_plain_name.empty()) {
    for (const std::string_view each : names_in(letter)) file.by_plain_name.emplace(without_wrappers(each), each);
  }
  if (file.by_plain_name.count(without_wrappers(name)) == 1)
    return reference(letter, file.by_plain_name.find(without_wrappers(name))->second);
  if (file.by_plain_name.size() == 1 &&
      (!is_for_each_tensor || format_of(*file.file).is(Format::kHoldsOneArray | Format::kTable)))
    return reference(letter, file.by_plain_name.begin()->second);
  if (!file.file->gguf != !indexed(subject_letter_).file->gguf)
    fail("{} has no tensor {}: GGUF has its own names and order of rows, which formulas do not translate", letter,
         in_quotes(name));
  fail("{} has no tensor {}; say which, as in {}[\"name\"]", letter, in_quotes(name), letter);
}

std::string FileScope::spell_out(std::string_view word) const {
  if ((word == "x" || word == "_") && has_subject()) return word == "x" ? x_text_ + x_view_ : x_text_;
  if (has_file(home_) && indexed(home_).entries.contains(word)) return reference(home_, word);
  if (has_file(word) && has_subject()) return word == subject_letter_ ? subject_text() : namesake_text(word);
  if (has_file(word)) {
    const std::vector<std::string_view> names = names_in(word);
    if (names.empty()) fail("{} has no tensors", word);
    if (names.size() > 1)
      fail("{} has {}; say which, as in {}", word, counted(std::ssize(names), "tensor"),
           printable(reference(word, names.front())));
    return reference(word, names.front());
  }
  if (word == "x" && files_.size() == 1) return spell_out(files_.begin()->first);
  if (word.size() == 1 && word.front() >= 'a' && word != "x") fail("there is no file or tensor {}", word);
  for (const auto& [letter, file] : files_) {
    if (indexed(letter).entries.contains(word)) fail("say whose it is, as in {}", printable(reference(letter, word)));
  }
  fail("there is no tensor {}{}", in_quotes(word), has_file(home_) ? advice_on(home_, word) : "");
}

}  // namespace tensorloupe
