#pragma once

#include "app/command.h"
#include "core/compute/initializers.h"
#include "core/formats/tensor_file.h"
#include "core/picture/coloring.h"

// Groups of options that several subcommands have, as they are typed.
namespace tensorloupe::app {

struct DeviceOptions {
  void declare_device(Command& command);
  // For those that may open a window.
  void declare_route(Command& command);
  Device chosen_device() const;
  std::optional<int64_t> chosen_memory() const;
  // --route, narrowed by --device.
  std::string requested_route() const;

  std::string device = "auto";
  std::string memory;
  std::string route = "auto";
};

// Which tensors to read, and how.
struct InputOptions : DeviceOptions {
  void declare_tensors(Command& command);  // And decoding, and the device.
  void declare_choice(Command& command);   // Those, the view, and how to read tables, networks and raw bytes.
  void declare_file(Command& command);     // Those, and PATH.
  void declare_part(Command& command);
  std::optional<ComplexPart> chosen_part() const;
  // `usual` is what the command does without --decode or --stored.
  OpenOptions open_options(std::optional<Decode> usual) const;

  std::string path;
  std::vector<std::string> tensors;
  std::string view;
  std::string part;
  bool decode = false;
  bool stored = false;
  std::string separator, decimal;
  std::optional<int64_t> header_rows;
  std::string config;
  std::optional<int64_t> input_dims, output_dims;
  bool flat = false;
  bool raw = false;
  ReadingText reading;
};

struct PictureOptions : InputOptions {
  void declare_display(Command& command);
  DisplaySettings display_settings() const;

  std::string colormap = "auto";
  std::string range = "auto";
  std::string summary = "extreme";
  bool symlog = false;
  std::string size;
};

struct SavingOptions {
  void declare_output(Command& command, std::string help);
  void declare_saving(Command& command);  // That, the type and the dialect.
  SaveOptions save_options(Dialect default_dialect) const;

  std::string output;
  bool force = false;
  bool keeps_metadata = false;
  std::string shard_size;
  std::string dtype;
  std::string encoding;
  std::string dialect;
};

struct InitializerOptions {
  void declare_initializer(Command& command, const char* further_names);
  Initializer chosen_initializer() const;
  uint64_t chosen_seed() const;

  std::string initializer;
  std::string seed = "1337";
  std::optional<std::string> scale, low, high;
};

struct ReportOptions {
  void declare_json(Command& command) { command.add("--json", &json, "Print JSON"); }

  bool json = false;
};

// For a report that begins with an answer.
struct AnswerOptions : ReportOptions {
  void declare_answer(Command& command) {
    command.add("--all", &lists_all, "List every row, not just the groups and the worst");
    command.add("--html", &html, "Also write a report that stands alone").naming(Option::Names::files);
    declare_json(command);
  }

  bool lists_all = false;
  std::string html;
};

std::vector<std::string> dtype_names();
double number_option(std::string_view name, const std::optional<std::string>& text, double otherwise);

}  // namespace tensorloupe::app
