#include "core/analysis/subjects.h"

#include <algorithm>

#include "core/analysis/finding.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

std::string_view without_weight(std::string_view role) {
  constexpr std::string_view kWeight = ".weight";
  return role.ends_with(kWeight) && !role.ends_with("*.weight") ? role.substr(0, role.size() - kWeight.size()) : role;
}

// q_proj, or q_proj.bias.
std::string ending_of(std::string_view role) {
  role = without_weight(role);
  const size_t end = role.ends_with(".bias") || role.ends_with(".weight") ? role.rfind('.') : role.size();
  return std::string(end == 0 ? role : role.substr(role.rfind('.', end - 1) + 1));
}

}  // namespace

Subjects::Subjects(const TensorFile& file) : file_(file) {
  names_.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) {
    const RoleName& name = names_.emplace_back(named.weight_name());
    if (!name.layer) continue;
    roles_by_ending_[ending_of(name.role)].insert(name.role);
    ++layer_sizes_[*name.layer];
  }
}

std::string Subjects::short_role(size_t tensor) const {
  const RoleName& name = names_[tensor];
  if (!name.layer) return printable(file_.tensors[tensor].weight_name());
  const std::string ending = ending_of(name.role);
  const std::set<std::string>& alike = roles_by_ending_.at(ending);
  if (alike.size() == 1) return printable(ending.starts_with("*.") ? ending.substr(2) : ending);
  const std::string_view within = std::string_view(name.role).substr(name.role.find('*'));
  const bool is_alone =
      std::ranges::count_if(alike, [&](const std::string& role) { return role.ends_with(within); }) == 1;
  return printable(without_weight(is_alone && within.size() > 2 ? within.substr(2) : name.role));
}

bool Subjects::are_most_of_their_layers(size_t tensors, const std::vector<int64_t>& layers) const {
  size_t all = 0;
  for (const int64_t layer : layers) all += layer_sizes_.contains(layer) ? layer_sizes_.at(layer) : 0;
  return 2 * tensors > all;
}

std::string Subjects::text(const std::vector<size_t>& tensors) const {
  constexpr size_t kMostNames = 4;
  if (tensors.size() == 1) return printable(file_.tensors[tensors.front()].name);
  std::vector<std::string> outside;
  std::map<std::string, std::set<int64_t>> roles;
  std::set<int64_t> layers;
  for (const size_t tensor : tensors) {
    const std::optional<int64_t> layer = names_[tensor].layer;
    if (!layer) outside.push_back(short_role(tensor));
    if (layer) layers.insert(*roles[short_role(tensor)].insert(*layer).first);
  }
  const bool is_everywhere = layers.size() > 1 && layers.size() == layer_sizes_.size();
  std::string where = is_everywhere
                          ? (layers.size() == 2 ? "both layers" : fmt("all {} layers", layers.size()))
                          : fmt("layer{} {}", layers.size() > 1 ? "s" : "", list_text({layers.begin(), layers.end()}));
  if (where.ends_with(" more")) where = counted(std::ssize(layers), "layer");
  const std::string count = counted(std::ssize(tensors), "tensor");
  if (roles.size() + outside.size() > kMostNames)
    return outside.empty() && !is_everywhere ? fmt("{} of {}", count, where) : count;
  std::vector<std::string> names;
  names.reserve(roles.size());
  for (const auto& [role, own] : roles) names.push_back(role);
  const bool are_alike = std::ranges::all_of(roles, [&](const auto& role) { return role.second == layers; });
  if (!are_alike) return fmt("{} ({}{})", count, join(names, ", "), outside.empty() ? "" : ", " + join(outside, ", "));
  if (!roles.empty()) {
    const bool has_experts =
        std::ranges::any_of(tensors, [&](size_t tensor) { return names_[tensor].expert.has_value(); });
    const std::string inside = fmt("{} of {}{}", and_list(names), where, has_experts ? fmt(" ({})", count) : "");
    return outside.empty() ? inside : fmt("{}, and {}", inside, and_list(outside));
  }
  return and_list(outside);
}

}  // namespace tensorloupe
