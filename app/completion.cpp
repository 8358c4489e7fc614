#include "app/completion.h"

#include <algorithm>

#include "app/console.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe::app {
namespace {

// Of the first word that names something with tensors in it.
std::vector<std::string> tensor_names(std::span<const std::string> words) {
  for (const std::string& word : words) {
    try {
      const std::string path = word.starts_with("~/") ? environment_variable("HOME") + word.substr(1) : word;
      if (!word.starts_with('-') && !is_address(path)) return names_in(open_tensor_file(path).tensors);
    } catch (const Error&) {
      continue;
    }
  }
  return {};
}

std::string long_name(const Option& option) { return option.name.substr(option.name.find(',') + 1); }

const Option* option_with_value(const Command& command, std::string_view word) {
  const auto found = std::ranges::find_if(command.options, [&](const Option& option) {
    return word.starts_with('-') && !std::holds_alternative<bool*>(option.target) &&
           (long_name(option) == word || option.name.starts_with(fmt("{},", word)));
  });
  return found == command.options.end() ? nullptr : &*found;
}

}  // namespace

void print_completions(std::span<const Command> commands, std::vector<std::string> words) {
  std::erase(words, "=");  // bash splits --option=value in three.
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();
  const auto named = words.empty() ? commands.end() : std::ranges::find(commands, words.front(), &Command::name);
  const Command& command = named == commands.end() ? commands.front() : *named;

  std::vector<std::string> candidates;
  bool offers_files = false;
  if (const Option* option = words.empty() ? nullptr : option_with_value(command, words.back())) {
    candidates = option->names == Option::Names::tensors
                     ? tensor_names(std::span(words).subspan(command.name.empty() ? 0 : 1))
                     : option->values;
    offers_files = option->names == Option::Names::files;
  } else if (typed.starts_with('-')) {
    candidates = {"--help"};
    if (command.name.empty()) candidates.emplace_back("--version");
    for (const Option& each : command.options) {
      if (each.name.starts_with('-') && !each.help.empty()) candidates.push_back(long_name(each));
    }
  } else {
    const Option& first = command.options.front();
    offers_files = first.name.starts_with('-') || !first.is_closed;
    if (!first.name.starts_with('-')) candidates = first.values;
    for (const Command& each : words.empty() ? commands.subspan(1) : std::span<const Command>()) {
      if (!each.description.empty()) candidates.push_back(each.name);
    }
  }
  std::string text = offers_files ? "files\n" : "nofiles\n";
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(typed) && printable(candidate) == candidate) text += candidate + "\n";
  }
  print(text);
}

}  // namespace tensorloupe::app
