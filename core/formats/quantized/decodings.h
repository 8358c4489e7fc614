#pragma once

#include "core/formats/tensor_file.h"

// Weights that a file stores as several tensors: codes, and the scales that go with them.
namespace tensorloupe {

// Finds them by their markers, names and shapes, and lists them as `decode` says. A part that only one of the `chosen`
// patterns reaches stays listed.
void apply_decodings(TensorFile& file, Decode decode, std::span<const std::string> chosen = {});

// The settings that its packed weights need, as JSON, unless a file saved there would have them too.
std::optional<std::string> settings_left_behind(const TensorFile& file, const std::filesystem::path& destination);

// For each scheme that is not decoded, how many weights have it and why, and their codes' names.
struct UndecodedGroup {
  std::string text;
  std::vector<std::string> names;
};
std::vector<UndecodedGroup> group_by_scheme(std::span<const Undecoded> weights);

}  // namespace tensorloupe
