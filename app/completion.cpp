#include "app/completion.h"

#include <algorithm>

#include "app/console.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/compute/complex.h"
#include "core/compute/initializers.h"
#include "core/compute/summarize.h"
#include "core/formats/tensor_file.h"
#include "core/learn/lesson.h"
#include "core/memory/laid_out_tensor.h"
#include "core/picture/colormap.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::embedded {
std::string_view bash_completion();
std::string_view zsh_completion();
std::string_view fish_completion();
}  // namespace tensorloupe::embedded

namespace tensorloupe::app {
namespace {

using Words = std::vector<std::string>;

template <class Rows>
Words names_in(const Rows& rows, Words more = {}) {
  for (const auto& row : rows) more.emplace_back(row.name);
  return more;
}

// Of the first word that names something with tensors in it.
Words tensor_names(std::span<const std::string> words) {
  for (const std::string& word : words) {
    try {
      const std::string path = word.starts_with("~/") ? environment_variable("HOME") + word.substr(1) : word;
      if (!word.starts_with('-')) return names_in(open_tensor_file(path).tensors);
    } catch (const Error&) {
      continue;
    }
  }
  return {};
}

Words values_for(const OptionSyntax& option, std::span<const std::string> earlier) {
  const std::string& name = option.names.back();
  if (name == "--tensor" || name == "--tensor-b") return tensor_names(earlier);
  if (name == "--dtype" || name == "--as-dtype") return names_in(kBlockTypes, names_in(all_dtypes()));
  if (name == "--as")
    return names_in(kBlockTypes, {"f16", "bf16", "fp8", "int2", "int3", "int4", "int5", "int6", "int8"});
  if (name == "--init") return names_in(all_initializers());
  if (name == "--colormap") return names_in(all_colormaps(), {"auto"});
  if (name == "--summary") return names_in(all_summaries());
  if (name == "--part") return names_in(all_complex_parts());
  if (name == "--range") return {"auto", "minmax", "percentile", "sigma"};
  if (name == "--lesson") return names_in(built_in_lessons());
  if (name == "--layout" && option.choices.empty()) return names_in(all_layout_schemes());
  return option.choices;
}

const OptionSyntax* option_with_value(const CommandSyntax& command, std::string_view word) {
  const auto found = std::ranges::find_if(command.options, [&](const OptionSyntax& option) {
    return option.takes_value && std::ranges::count(option.names, word) > 0;
  });
  return found == command.options.end() ? nullptr : &*found;
}

}  // namespace

std::string_view completion_script(std::string_view shell) {
  return shell == "bash"  ? embedded::bash_completion()
         : shell == "zsh" ? embedded::zsh_completion()
                          : embedded::fish_completion();
}

void print_completions(std::span<const CommandSyntax> commands, Words words) {
  std::erase(words, "=");  // bash splits --option=value in three.
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();
  const auto named = words.empty() ? commands.end() : std::ranges::find(commands, words.front(), &CommandSyntax::name);
  const CommandSyntax& command = named == commands.end() ? commands.front() : *named;

  Words candidates;
  bool offers_files = false;
  if (const OptionSyntax* option = words.empty() ? nullptr : option_with_value(command, words.back())) {
    candidates = values_for(*option, std::span(words).subspan(command.name.empty() ? 0 : 1));
    const std::string& name = option->names.back();
    offers_files = name == "--output" || name == "--config" || name == "--screenshot" || name == "--lesson";
  } else if (typed.starts_with('-')) {
    for (const OptionSyntax& each : command.options) candidates.push_back(each.names.back());
  } else if (command.name == "completion") {
    candidates = {"bash", "zsh", "fish"};
  } else {
    offers_files = true;
    if (words.empty()) candidates = names_in(commands.subspan(1));
    if (command.name == "lessons") candidates = names_in(built_in_lessons());
  }
  std::string text = offers_files ? "files\n" : "nofiles\n";
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(typed) && printable(candidate) == candidate) text += candidate + "\n";
  }
  print(text);
}

}  // namespace tensorloupe::app
