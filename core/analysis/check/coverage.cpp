#include "core/analysis/check/coverage.h"

#include <algorithm>
#include <unordered_map>

#include "core/analysis/roles.h"
#include "core/base/text.h"
#include "core/formats/quantized/decodings.h"

namespace tensorloupe {
namespace {

Finding about(Fault kind, Severity severity, std::string clause, std::vector<size_t> tensors = {}) {
  Finding finding{.kind = kind, .severity = severity, .message = as_sentence(std::move(clause))};
  finding.concern(std::move(tensors));
  return finding;
}

void add_caveats(const TensorFile& file, std::vector<Finding>& findings) {
  constexpr int64_t kMostLeftOut = 20;
  int64_t omissions = 0;
  for (const auto& [kind, text] : file.caveats) {
    using enum Caveat::Kind;
    if (kind == unknown_type && file.opened_with.reading != Reading()) continue;
    const bool is_omission = kind == left_out || kind == unknown_type;
    if (is_omission && ++omissions > kMostLeftOut) continue;
    findings.push_back(about(is_omission       ? Fault::not_checked
                             : kind == unsaved ? Fault::empty
                             : kind == overlap ? Fault::implausible
                                               : Fault::index_mismatch,
                             kind == broken_index || kind == overlap ? Severity::error : Severity::warning, text));
  }
  if (file.is_untyped)
    findings.push_back(
        about(Fault::not_checked, Severity::warning, "its type is not known, so it was checked as bytes"));
  if (omissions > kMostLeftOut) {
    findings.push_back(about(Fault::not_checked, Severity::warning,
                             fmt("{} more were left out in reading", with_commas(omissions - kMostLeftOut))));
  }
  if (!file.incomplete.empty() && std::ranges::count(file.caveats, file.incomplete, &Caveat::text) == 0)
    findings.push_back(about(Fault::not_checked, Severity::warning, "some tensors are not here: " + file.incomplete));
}

void add_packed(const TensorFile& file, std::vector<Finding>& findings) {
  std::unordered_map<std::string_view, size_t> packed;
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    if (file.tensors[index].is_packed) packed.emplace(file.tensors[index].name, index);
  }
  const auto add = [&](const std::string& clause, std::span<const std::string> names) {
    std::vector<size_t> tensors;
    for (const std::string& name : names) {
      if (packed.contains(name)) tensors.push_back(packed[name]);
    }
    if (!tensors.empty()) findings.push_back(about(Fault::not_checked, Severity::warning, clause, std::move(tensors)));
  };
  for (const auto& [text, names] : group_by_scheme(file.not_decoded)) add(text, names);
  if (file.opened_with.decode.value_or(Decode::no) != Decode::no) return;
  std::vector<std::string> stored;
  stored.reserve(file.decodings.size());
  for (const auto& decoding : file.decodings) stored.push_back(decoding->parts.front());
  add("packed weights were checked as they are stored, not by their values", stored);
}

void add_empty(const TensorFile& file, std::vector<Finding>& findings) {
  const auto is_empty = [](const NamedTensor& named) { return named.tensor.layout.count() == 0; };
  const size_t before = findings.size();
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    const NamedTensor& named = file.tensors[index];
    // Placeholders are usual elsewhere, such as for an operator's optional input.
    if (!is_empty(named) || !is_named_parameter(named.name)) continue;
    findings.push_back(about(Fault::empty, Severity::error,
                             fmt("it has shape {} and no values, as when a sharded model is saved without gathering it",
                                 shape_text(named.tensor.layout.shape)),
                             {index}));
  }
  if (findings.size() == before && file.incomplete.empty() && std::ranges::all_of(file.tensors, is_empty))
    findings.push_back(about(Fault::empty, Severity::error,
                             file.tensors.empty() ? "there are no tensors" : "no tensor has any values"));
}

}  // namespace

std::vector<Finding> find_gaps(const TensorFile& file, std::span<const TensorHealth> healths) {
  std::vector<Finding> findings;
  add_caveats(file, findings);
  add_packed(file, findings);
  add_empty(file, findings);
  std::vector<size_t> unread;
  for (size_t index = 0; index < healths.size(); ++index) {
    if (healths[index].is_unreadable()) unread.push_back(index);
  }
  if (!unread.empty()) {
    findings.push_back(
        about(Fault::not_checked, Severity::warning,
              fmt("{} could not be read: {}", counted(std::ssize(unread), "tensor"), healths[unread.front()].problem),
              unread));
  }
  return findings;
}

}  // namespace tensorloupe
