#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

// Changes to a model's names, members and metadata. The parts of a packed weight follow it. Each fails before it
// changes anything.
namespace tensorloupe {

struct NewName {
  size_t tensor;
  std::string name;
};

// For the tensors whose names change. `replacement` may hold \1 or $1. Fails if `pattern` is no regular expression.
std::vector<NewName> names_by_pattern(const TensorFile& file, const std::string& pattern,
                                      const std::string& replacement);
// A regular expression for the start of a name, or for all of it.
std::string pattern_for(std::string_view text, bool is_whole_name);
// So that nothing in it stands for a group.
std::string replacement_for(std::string_view text);
// Empty unless a name would be empty, or be taken twice.
std::string clash_among(const TensorFile& file, std::span<const NewName> names);
// Empty unless a packed weight's parts would lose the endings by which programs know them.
std::string warning_about(const TensorFile& file, std::span<const NewName> names);
void rename_tensors(TensorFile& file, std::span<const NewName> names);

// As choose_tensors, but a packed weight may also go by its decoded name.
std::vector<size_t> choose_with_packed(const TensorFile& file, const std::string& pattern);
// Those, with the parts that only they need. In order.
std::vector<size_t> with_their_parts(const TensorFile& file, std::span<const size_t> tensors);
void delete_tensors(TensorFile& file, std::span<const size_t> tensors);

void add_tensor(TensorFile& file, NamedTensor named);
// Shares the storage. `name` is for the weight, as if it were renamed.
void copy_tensor_from(TensorFile& file, const TensorFile& source, size_t tensor, const std::string& name);

// An empty `value` removes the key. In a GGUF file, a key keeps its type and its place.
void set_metadata(TensorFile& file, const std::string& key, const std::optional<std::string>& value);

}  // namespace tensorloupe
