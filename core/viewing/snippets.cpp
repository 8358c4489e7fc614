#include "core/viewing/snippets.h"

#include <algorithm>

#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/formats/format_table.h"
#include "core/formats/json/fields.h"

namespace tensorloupe {
namespace {

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

// Names come from files, and must stay names when they are pasted.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](char c) {
    return is_letter_or_digit(c) || std::string_view("_./:,+-").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  if (printable(text) == text) return "'" + replaced(text, "'", "'\\''") + "'";
  std::string escaped;
  for (const char c : text)
    escaped += is_plain(c) ? std::string(1, c) : fmt("\\x{:02x}", static_cast<unsigned char>(c));
  return "$'" + escaped + "'";
}

class CommandText {
 public:
  void flag(std::string_view name, bool is_set) { text += is_set ? fmt(" {}", name) : ""; }
  void option(std::string_view name, const std::string& value) {
    text += fmt(" {}{}{}", name, value.starts_with('-') ? "=" : " ", shell_word(value));
  }
  void option(std::string_view name, const std::optional<int64_t>& number) {
    if (number) option(name, std::to_string(*number));
  }

  std::string text;
};

void add_open_options(CommandText& command, const OpenOptions& options) {
  if (!options.config.empty()) command.option("--config", std::filesystem::absolute(options.config).string());
  command.option("--input-dims", options.input_dims);
  command.option("--output-dims", options.output_dims);
  command.flag("--flat", options.stays_flat);
  command.flag("--decode", options.decode == Decode::instead_of_parts);
  command.flag("--stored", options.decode == Decode::no);
  if (const std::optional<char> mark = options.table.separator)
    command.option("--separator", mark == '\t' ? "tab" : mark == ' ' ? "space" : std::string(1, *mark));
  if (options.table.decimal_mark) command.option("--decimal", std::string(1, *options.table.decimal_mark));
  command.option("--header-rows", options.table.header_rows);

  command.flag("--raw", options.raw);
  const auto [dtype, shape, order, strides, pitch, offset] = ReadingText::of(options.reading);
  for (const auto& [name, text] : {std::pair("--as-dtype", dtype),
                                   {"--as-shape", shape},
                                   {"--as-layout", order},
                                   {"--as-strides", strides},
                                   {"--as-pitch", pitch},
                                   {"--as-offset", offset}}) {
    if (!text.empty()) command.option(name, text);
  }
}

std::string range_text(const Viewer& viewer) {
  if (viewer.has_fixed_coloring() && viewer.coloring()->scale.low < viewer.coloring()->scale.high)
    return fmt("{}:{}", viewer.coloring()->scale.low, viewer.coloring()->scale.high);
  return viewer.display().range.text();
}

void add_display_options(CommandText& command, const Viewer& viewer) {
  const DisplaySettings& display = viewer.display();
  if (display.colormap != nullptr) command.option("--colormap", display.colormap->name);
  if (range_text(viewer) != "auto") command.option("--range", range_text(viewer));
  if (display.summary != Summary::extreme) command.option("--summary", std::string(info(display.summary).name));
  command.flag("--symlog", display.symlog);
  if (display.part != ComplexPart::magnitude && is_complex(viewer.tensor_state().whole.dtype))
    command.option("--part", std::string(info(display.part).name));
}

// A choice of axes or of a slice is said as part of the view.
View view_on_screen(const Viewer& viewer) {
  View view = viewer.tensor_state().view;
  const AxisChoice& axes = viewer.axes();
  if (axes == AxisChoice::usual(view.shape()) || axes.row_axis < 0) return view;
  std::vector<int> order;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (axis != axes.row_axis && axis != axes.column_axis) order.push_back(axis);
  }
  const std::vector<int> others = order;
  order.insert(order.end(), {axes.row_axis, axes.column_axis});
  view.permute(order);
  for (size_t i = 0; i < others.size() && !axes.tiled; ++i) view.select(0, axes.scrub[others[i]]);
  return view;
}

void check_is_in_file(const TensorHandle& tensor) {
  if (format_of(tensor.document->file()).is(Format::kKeepsChanging))
    fail("This tensor is a {}. Save it, and open that file.",
         tensor.document->formula() != nullptr ? "formula's result" : "running program's");
  if (tensor.document->path().empty()) fail("No file holds this tensor. Save it first.");
  if (tensor.document->is_modified(tensor.index())) fail("The file lacks this tensor's edits. Save them first.");
}

bool is_python_variable(const std::string& name) {
  constexpr std::string_view kKeywords =
      " False None True and as assert async await break class continue def del elif else except finally for from global"
      " if import in is lambda nonlocal not or pass raise return try while with yield ";
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, [](char c) { return is_letter_or_digit(c) || c == '_'; }) &&
         kKeywords.find(" " + name + " ") == std::string_view::npos;
}

}  // namespace

std::string command_to_reopen(const Viewer& viewer) {
  const TensorHandle& tensor = viewer.tensor();
  check_is_in_file(tensor);
  const Document& document = *tensor.document;
  CommandText command{"tensorloupe " + shell_word(address_or_path(document.path()))};
  if (!document.was_saved()) add_open_options(command, document.file().opened_with);
  // Codes may have their weight's name.
  command.flag("--stored", document.file().opened_with.decode != Decode::no &&
                               document.file().tensors[tensor.index()].is_packed &&
                               document.counterpart(tensor.index()));
  if (document.file().tensors.size() > 1) command.option("--tensor", tensor.name());
  if (const std::string view = view_on_screen(viewer).text(); !view.empty()) command.option("--view", view);
  add_display_options(command, viewer);
  if (const Camera& camera = viewer.camera(); !camera.is_fitted()) {
    command.option("--zoom", fmt("{}:{},{}:{}", camera.y().first_visible(), camera.y().end_visible(),
                                 camera.x().first_visible(), camera.x().end_visible()));
  }
  return command.text;
}

std::string python_for_slice(const Viewer& viewer) {
  const TensorHandle& tensor = viewer.tensor();
  const std::string slice = (viewer.targets_selection() ? viewer.target() : view_on_screen(viewer)).text();
  const TensorFile& file = tensor.document->file();
  const OpenOptions& opened = file.opened_with;
  const bool is_plainly_opened = !opened.asks_for_layers() && !file.trainer && opened.reading == Reading() &&
                                 opened.table == TableDialect() && !opened.raw;
  if (is_stand_in(file.source)) fail("Python opens local files only. Download or save this one first.");
  if (tensor.document->path().empty() || tensor.document->is_modified(tensor.index()) || !is_plainly_opened)
    return is_python_variable(tensor.name()) ? tensor.name() + slice
                                             : fmt("x{}  # {}", slice, printable(tensor.name()));

  const NamedTensor& named = file.tensors[tensor.index()];
  const DTypeInfo& type = info(named.tensor.dtype);
  const bool numpy_lacks_type =
      type.encoding.kind == Kind::floating && type.numpy_name.empty() && !is_block_type(type.dtype);
  const bool is_decoded = named.decoding || opened.decode == Decode::instead_of_parts;
  return fmt(
      "import numpy as np\nimport tensorloupe\n\nfile = tensorloupe.open({}{}{})\nx = np.from_dlpack(file[{}]){}\n",
      dump_json(tensor.document->path().string()), numpy_lacks_type ? ", floats=\"f32\"" : "",
      is_decoded ? ", decode=True" : "", dump_json(named.weight_name()), replaced(slice, ".permute(", ".transpose("));
}

}  // namespace tensorloupe
