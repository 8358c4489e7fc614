#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/assignment.h"
#include "core/base/text.h"
#include "core/derive/syntax.h"
#include "core/formats/surgery.h"

namespace tensorloupe::app {
namespace {

// What was done, for the user to check.
struct Surgery {
  TensorFile file;
  std::vector<TensorFile> others;
  std::optional<DType> saved_as;
  TensorCache& cache;
  Json changes = Json::array();
  std::vector<std::vector<std::string>> rows;
};

// At the first = that is not escaped, nor part of a lookahead.
std::pair<std::string, std::string> both_sides(const std::string& text, std::string_view form) {
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '=' && !text.substr(0, at).ends_with("(?") && !text.substr(0, at).ends_with("(?<"))
      return {text.substr(0, at), text.substr(at + 1)};
  }
  fail("write it as {}", form);
}

void rename_step(Surgery& surgery, const std::string& text) {
  const auto [pattern, replacement] = both_sides(text, "REGEX=TEXT");
  const std::vector<NewName> names = names_by_pattern(surgery.file, pattern, replacement);
  if (names.empty()) fail("it changes no name");
  for (const auto& [tensor, name] : names) {
    const std::string& old = surgery.file.tensors[tensor].name;
    surgery.changes.push_back({{"change", "rename"}, {"name", old}, {"to", name}});
    surgery.rows.push_back({"rename", printable(old), "→ " + printable(name)});
  }
  if (const std::string warning = warning_about(surgery.file, names); !warning.empty()) print_message(warning);
  rename_tensors(surgery.file, names);
}

void delete_step(Surgery& surgery, const std::string& pattern) {
  const std::vector<size_t> tensors = with_their_parts(surgery.file, choose_with_packed(surgery.file, pattern));
  for (const size_t tensor : tensors) {
    surgery.changes.push_back({{"change", "delete"}, {"name", surgery.file.tensors[tensor].name}});
    surgery.rows.push_back({"delete", printable(surgery.file.tensors[tensor].name), ""});
  }
  delete_tensors(surgery.file, tensors);
}

void set_step(Surgery& surgery, const std::string& text) {
  const auto [name, formula] = both_sides(text, "NAME=FORMULA");
  Assignment assignment;
  with_progress("Checking", [&] {
    assignment =
        assign(surgery.file, std::string(trimmed(name)), formula, surgery.others, surgery.saved_as, surgery.cache);
  });
  for (const std::string& note : assignment.notes) print_message(note);
  for (const Assignment::Written& each : assignment.written) {
    const char* change = each.is_new ? "add" : "set";
    const std::string_view dtype = dtype_name(each.tensor.dtype);
    surgery.changes.push_back({{"change", change},
                               {"name", each.name},
                               {"formula", each.formula},
                               {"dtype", dtype},
                               {"shape", each.tensor.layout.shape}});
    surgery.rows.push_back({change, printable(each.name), fmt("{} {}", dtype, shape_text(each.tensor.layout.shape))});
  }
}

void meta_step(Surgery& surgery, const std::string& text) {
  const auto [key, value] = both_sides(text, "KEY=VALUE");
  set_metadata(surgery.file, key, value);
  surgery.changes.push_back({{"change", "meta"}, {"key", key}, {"value", surgery.file.metadata.at(key)}});
  surgery.rows.push_back({"meta", printable(key), "= " + printable(surgery.file.metadata.at(key))});
}

void delete_meta_step(Surgery& surgery, const std::string& key) {
  set_metadata(surgery.file, key, std::nullopt);
  surgery.changes.push_back({{"change", "meta"}, {"key", key}, {"value", nullptr}});
  surgery.rows.push_back({"meta", printable(key), "removed"});
}

struct EditArguments : InputOptions, SavingOptions, ReportOptions {
  void declare(Command& command) {
    command.add("PATH", &path, "A file, a model's folder, or the id of a model in the Hugging Face cache").required();
    command.add("OTHERS", &others, "The files b, c and so on, for --set").naming(Option::Names::files);
    command.group = "Changes, which may be repeated and are made in order";
    const auto add_step = [&](const char* name, void (*step)(Surgery&, const std::string&),
                              const char* help) -> Option& {
      const auto take = [this, name, step](const std::string& text) {
        has_formula = has_formula || step == set_step;
        steps.emplace_back([=](Surgery& surgery) {
          in_context<FormulaError>(fmt("{} {}", name, in_quotes(text)), [&] { step(surgery, text); });
        });
      };
      return command.add(name, take, help);
    };
    add_step("--rename", rename_step, R"(REGEX=TEXT, where \1 stands for a group. Scales follow their weight)");
    add_step("--delete", delete_step, "An exact name, or else a glob").naming(Option::Names::tensors);
    add_step("--set", set_step,
             "NAME=FORMULA. With a glob, x is each match, and b its namesake or an adapter's update");
    add_step("--meta", meta_step, "KEY=VALUE. A GGUF key keeps its type");
    add_step("--delete-meta", delete_meta_step, "A key of the metadata");
    command.group.clear();
    command.add("--decode", &decode, "Save scaled and packed weights as their values");
    declare_saving(command);
    declare_device(command);
    declare_json(command);
  }

  std::vector<std::string> others;
  bool has_formula = false;
  std::vector<std::function<void(Surgery&)>> steps;
};

void run_edit(const EditArguments& arguments) {
  if (arguments.steps.empty() && arguments.shard_size.empty())
    fail("say what to do: --rename, --delete, --set, --meta or --shard-size");
  if (!arguments.others.empty() && !arguments.has_formula)
    fail("{} is a second file, which only --set reads", in_quotes(arguments.others.front()));
  TensorCache cache([&] { return single_pass_setup(arguments); });
  Surgery surgery{open_input(arguments.path, arguments, Decode::no), open_operands(arguments.others, arguments),
                  arguments.save_options(Dialect::same_as_source).dtype, cache};
  check_spares_operands(surgery.others, arguments);
  check_complete(surgery.file);
  announce_fetching(surgery.file);
  for (const TensorFile& other : surgery.others) announce_fetching(other);
  for (const auto& step : arguments.steps) step(surgery);
  check_undamaged(surgery.file.tensors);
  save_output(surgery.file, arguments, arguments, Dialect::same_as_source);
  if (arguments.json) return print_json({{"changes", surgery.changes}}, {&surgery.file});
  if (!surgery.rows.empty()) print_table(surgery.rows, SIZE_MAX);
}

}  // namespace

Command edit_command() {
  return command_of(
      {"edit",
       "Rename, delete and compute tensors, change metadata, or reshard",
       {{"The average of two models",
         "model.safetensors tuned.safetensors --set '*=(a + b) / 2' -o merged.safetensors"},
        {"Other names", R"(model.safetensors --rename '^h\.(\d+)=layers.\1' -o renamed.safetensors)"},
        {"Drop a tensor, and shard the rest", "model.safetensors --delete wpe.weight --shard-size 5G -o sharded"}}},
      run_edit);
}

}  // namespace tensorloupe::app
