#include <CLI/CLI.hpp>

#include "app/commands/commands.h"
#include "app/completion.h"
#include "app/console.h"
#include "app/examples.h"
#include "core/base/names.h"
#include "core/base/system.h"
#include "core/compute/summarize.h"
#include "core/formats/hub_cache.h"
#include "core/memory/choices.h"
#include "core/memory/laid_out_tensor.h"

// The only file that includes CLI11, which is slow to compile.
namespace tensorloupe::app {
namespace {

constexpr int kCouldNotDoTheJob = 2;
// The group of what only our own scripts and packages use.
constexpr const char* kHidden = "";

// CLI11 keeps them only as the text "{a,b}".
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  std::vector<std::string> choices = CLI::detail::split(type.substr(open + 1, type.rfind('}') - open - 1), ',');
  std::erase(choices, "");
  return choices;
}

CommandSyntax syntax_of(const CLI::App& app, std::string name) {
  CommandSyntax syntax{std::move(name)};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_lnames().empty() || option->get_group() == kHidden) continue;
    std::vector<std::string> names{"--" + option->get_lnames().front()};
    for (const std::string& letter : option->get_snames()) names.insert(names.begin(), "-" + letter);
    syntax.options.push_back({names, option->get_items_expected_max() > 0, choices_of(*option)});
  }
  return syntax;
}

using Command = std::function<Outcome(const Arguments&)>;

Command as_command(Outcome (*run)(const Arguments&)) { return run; }
Command as_command(void (*run)(const Arguments&)) {
  return [run](const Arguments& arguments) {
    run(arguments);
    return Outcome::fine;
  };
}

class CommandLine {
 public:
  CommandLine() {
    program_.set_version_flag("--version", "tensorloupe " TENSORLOUPE_VERSION);
    program_.require_subcommand(0, 1);
    program_.add_option("PATH", arguments_.paths, "Files, folders or cached Hugging Face models to open in the window");
    add_route(program_);
    program_.add_option("--screenshot", arguments_.screenshot, "Save the first complete frame as a PNG, and quit");
    program_.add_flag("--watch", arguments_.watch, "Follow the last PATH as another program writes it");
    program_.add_option("--lesson", arguments_.lesson, "Begin a lesson: a name that `lessons` lists, or a file");
    program_.add_flag("--present", arguments_.presents, "Large type and no side panes, for a projector");
    program_.add_option("--zoom", arguments_.zoom, "The rows and columns to begin with, such as 0:64,128:256");
    program_.add_flag("--for-program", arguments_.is_for_program)->group(kHidden);
    program_.get_formatter()->enable_footer_formatting(false);
    program_.footer(examples_for(""));
    add_choice(program_);
    add_display(program_);
    declare_reports();
    declare_pictures();
    declare_writers();
    declare_analyses();
    declare_histories();
    declare_teaching();
    declare_helpers();
  }

  int run(int argc, char** argv) {
    // What is being typed need not parse.
    if (argc > 1 && std::string_view(argv[1]) == "complete") {
      print_completions(syntax(), {argv + 2, argv + argc});
      return 0;
    }
    try {
      program_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return program_.exit(request);
    } catch (const CLI::ParseError& error) {
      fail("{}; see --help", error.what());
    }
    if (chosen_ && !arguments_.paths.empty())
      fail("unexpected argument {}; see --help", in_quotes(arguments_.paths.front()));
    for (const char* option : {"--screenshot", "--watch", "--lesson", "--present", "--zoom"}) {
      if (chosen_ && program_.count(option) > 0) fail("{} is for the window, not a subcommand", option);
    }
    refuse_mistyped_subcommand();
    return static_cast<int>((chosen_ ? chosen_ : as_command(run_window))(arguments_));
  }

 private:
  std::vector<CommandSyntax> syntax() const {
    std::vector<CommandSyntax> commands{syntax_of(program_, "")};
    for (const CLI::App* command : program_.get_subcommands({})) {
      if (command->get_group() != kHidden) commands.push_back(syntax_of(*command, command->get_name()));
    }
    return commands;
  }

  void refuse_mistyped_subcommand() const {
    if (arguments_.paths.empty() || arguments_.watch) return;
    const std::string& word = arguments_.paths.front();
    std::error_code ignored;
    if (word.find_first_of("./") != std::string::npos || std::filesystem::exists(word, ignored) ||
        is_cached_model(word))
      return;
    std::vector<std::string> names;
    for (const CommandSyntax& command : syntax()) {
      if (!command.name.empty()) names.push_back(command.name);
    }
    fail("{} is neither a file nor one of the subcommands: {}", in_quotes(word), join(names, ", "));
  }

  template <class Run>
  CLI::App& add_command(const char* name, const char* description, Run run) {
    return *program_.add_subcommand(name, description)->footer(examples_for(name))->callback([this, run] {
      chosen_ = as_command(run);
    });
  }

  template <class Run>
  CLI::App& add_file_command(const char* name, const char* description, Run command) {
    CLI::App& app = add_command(name, description, command);
    app.add_option("PATH", arguments_.path, "A file, a model's folder, or the id of a model in the Hugging Face cache")
        ->required();
    add_choice(app);
    return app;
  }

  void add_device(CLI::App& app) {
    app.add_option("--device", arguments_.device, "Where to compute")->check(CLI::IsMember({"auto", "cuda", "cpu"}));
    app.add_option("--memory", arguments_.memory, "Such as 512M. A larger tensor is streamed, not loaded");
  }
  void add_json(CLI::App& app) { app.add_flag("--json", arguments_.json, "Print JSON"); }

  void add_route(CLI::App& app) {
    app.add_option("--route", arguments_.route, "How pictures reach the screen")
        ->check(CLI::IsMember({"auto", "interop", "copy", "cpu"}));
  }

  void add_tensor(CLI::App& app) {
    app.add_option_function<std::string>(
           "--tensor", [this](const std::string& name) { arguments_.tensors.push_back(name); },
           "An exact name, or else a glob; may be repeated")
        ->trigger_on_parse();
  }

  void add_decoding(CLI::App& app) {
    app.add_flag("--stored", arguments_.stored, "Scaled and packed weights as their codes and scales");
    app.add_flag("--decode", arguments_.decode, "As their values: the default, unless they are listed or saved");
  }

  void add_overriding(CLI::App& app) {
    app.add_flag("--force", arguments_.force, "Replace the source with less than it held, or a model's shard");
    app.add_flag("--keep-metadata", arguments_.keeps_metadata, "Carry all metadata into a part, or out of a pickle");
  }

  void add_choice(CLI::App& app) {
    add_tensor(app);
    app.add_option("--view", arguments_.view, "A NumPy view, such as '[0:64, ::2].T'");
    add_decoding(app);
    add_device(app);
    add_table(app);
    add_network(app);
    add_reading(app);
  }

  void add_table(CLI::App& app) {
    const std::string group = "Tables, where the text is ambiguous";
    app.add_option("--separator", arguments_.separator, "Between cells: a character, tab or space")->group(group);
    app.add_option("--decimal", arguments_.decimal, "The decimal mark")->check(CLI::IsMember({".", ","}))->group(group);
    app.add_option("--header-rows", arguments_.header_rows, "How many rows come before the values")
        ->check(CLI::NonNegativeNumber)
        ->group(group);
  }

  CLI::App& add_part(CLI::App& app) {
    app.add_option("--part", arguments_.part, "Of complex values: " + list_names(all_complex_parts()));
    return app;
  }

  void add_network(CLI::App& app) {
    const std::string group = "tiny-cuda-nn and instant-ngp";
    app.add_option("--config", arguments_.config, "The JSON config that cuts the parameters into layers")->group(group);
    app.add_option("--input-dims", arguments_.input_dims, "The inputs of the encoding")->group(group);
    app.add_option("--output-dims", arguments_.output_dims, "The outputs of the network")->group(group);
    app.add_flag("--flat", arguments_.flat, "Leave the parameters as one flat tensor")->group(group);
  }

  void add_reading(CLI::App& app) {
    const std::string group = "Raw bytes, and reinterpreting the chosen tensors";
    ReadingText& reading = arguments_.reading;
    app.add_option("--as-dtype", reading.dtype, "The type that the bytes hold")->group(group);
    app.add_option("--as-shape", reading.shape, "Such as 64x32; one size may be -1")->group(group);
    app.add_option("--as-layout", reading.order, "Row- or column-major")
        ->check(CLI::IsMember({"row", "col"}))
        ->group(group);
    app.add_option("--as-pitch", reading.pitch, "Bytes from one row, or column, to the next")->group(group);
    app.add_option("--as-strides", reading.strides, "In elements, such as 32,1")->group(group);
    app.add_option("--as-offset", reading.offset, "The byte at which the first element lies")->group(group);
    app.add_flag("--raw", arguments_.raw, "Read the file as bytes, whatever it looks like")->group(group);
  }

  void add_display(CLI::App& app) {
    app.add_option("--colormap", arguments_.colormap, "auto, " + list_names(all_colormaps()));
    app.add_option("--range", arguments_.range, "auto, minmax, percentile[:P], sigma[:K] or LOW:HIGH");
    app.add_option("--summary", arguments_.summary,
                   "What a pixel shows of its elements: " + list_names(all_summaries()));
    add_part(app);
    app.add_flag("--symlog", arguments_.symlog, "Logarithmic colours for both signs");
  }

  void add_saving(CLI::App& app) {
    app.add_option("-o,--output", arguments_.output,
                   "Its extension decides the format: " + join(writable_extensions(), ", "))
        ->required();
    app.add_option("--dtype", arguments_.dtype, all_dtype_names());
    app.add_option("--encoding", arguments_.encoding, "How our JSON holds elements")
        ->check(CLI::IsMember({"values", "bytes"}));
    app.add_option("--format", arguments_.dialect, "The dialect of .json and .msgpack")
        ->check(CLI::IsMember({"tensorloupe", "tcnn"}));
    add_overriding(app);
  }

  void add_initializer(CLI::App& app, const char* further_names) {
    app.add_option("--init", arguments_.initializer, list_names(all_initializers()) + further_names)->required();
    app.add_option("--seed", arguments_.seed, "Seeds pcg32 (default 1337)");
    app.add_option("--scale", arguments_.scale, "Multiplies every value (default 1)");
    app.add_option("--low", arguments_.low, "The lower bound of uniform (default -1)");
    app.add_option("--high", arguments_.high, "The upper bound of uniform (default 1)");
  }

  void declare_reports() {
    add_json(add_file_command("list", "List the tensors, from the header", run_list));
    add_json(add_part(add_file_command("stats", "Exact statistics over the finite values", run_stats)));
    CLI::App& doctor = add_command("doctor", "Say which route a window would take here, and why", run_doctor);
    add_route(doctor);
    add_device(doctor);
    add_json(doctor);
  }

  void declare_pictures() {
    CLI::App& show = add_file_command("show", "Draw a heatmap in the terminal", run_show);
    show.add_option("--size", arguments_.size, "COLUMNSxLINES (default: the terminal's)");
    add_display(show);
    CLI::App& render = add_file_command("render", "Save a heatmap as a PNG figure", run_render);
    render.add_option("-o,--output", arguments_.output, "The PNG file")->required();
    render.add_option("--size", arguments_.size, "WIDTHxHEIGHT (default 1280x960)");
    render.add_flag("--bare", arguments_.bare, "The heatmap alone, stretched to fill the size");
    add_display(render);
  }

  void declare_writers() {
    add_saving(add_part(add_file_command("convert", "Save tensors or views in another format or type", run_convert)));
    CLI::App& fresh = add_command("new", "Make a tensor", run_new);
    fresh.add_option("--shape", arguments_.shape, "Such as 64x32, or scalar")->required();
    fresh.add_option("--layout", arguments_.layout, "Row- or column-major")->check(CLI::IsMember({"row", "col"}));
    add_initializer(fresh, "");
    add_saving(fresh);
    add_device(fresh);
    CLI::App& init = add_file_command("init", "Re-initialize tensors or views, and save the whole document", run_init);
    add_initializer(init, "; or trainer, for a whole tiny-cuda-nn network");
    add_saving(init);
  }

  void declare_analyses() {
    CLI::App& check = add_command("check", "Find NaN, dead rows, duplicates and other faults", run_check);
    check.add_option("PATH", arguments_.inputs, "Files, models' folders or cached Hugging Face models")->required();
    add_choice(check);
    add_json(check);

    CLI::App& diff = add_command("diff", "Pair two models' tensors, and explain each difference", run_diff);
    diff.add_option("A", arguments_.path, "The reference")->required();
    diff.add_option("B", arguments_.path_b, "What to compare with it, in any format")->required();
    diff.add_option("--rtol", arguments_.rtol, "Values within atol + rtol × |a| are no difference (default 0)");
    diff.add_option("--atol", arguments_.atol, "See --rtol (default 0)");
    diff.add_option("--tensor-b", arguments_.tensor_b, "Pair this tensor of B with the --tensor of A");
    diff.add_option("--view-a", arguments_.view_a, "As --view, for A alone");
    diff.add_option("--view-b", arguments_.view_b, "As --view, for B alone");
    add_choice(diff);
    add_json(diff);

    CLI::App& quant = add_file_command("quant", "Say what quantizing would do", run_quant);
    quant.add_option("--as", arguments_.scheme, "f16, bf16, fp8, a ggml type such as q4_0, or int2 to int8")
        ->required();
    quant.add_option("--group", arguments_.group,
                     "Values that share a scale; 0 is the whole axis, as for int by default");
    quant.add_option("--axis", arguments_.axis, "The axis along which groups run (default -1)");
    quant.add_flag("--zero-point", arguments_.zero_point, "Integer levels from each group's minimum to its maximum");
    add_json(quant);

    CLI::App& repair = add_file_command("repair", "Mend values, and save the file with no other change", run_repair);
    repair.add_option("--replace-nonfinite", arguments_.replacement, "What NaN and infinities become, such as 0");
    repair.add_option("--scale", arguments_.scale, "Multiply by this");
    repair.add_option("--clamp", arguments_.clamp, "LOW:HIGH, or X for -X:X");
    repair.add_option("--mean-rows", arguments_.mean_rows, "Set these rows, such as 3,10:20, to the mean of the rest");
    repair.add_option("-o,--output", arguments_.output, "With PATH's extension, all other bytes stay")->required();
    add_overriding(repair);
    add_json(repair);
  }

  void declare_histories() {
    CLI::App& timeline = add_command("timeline", "Find where a training run went non-finite or blew up", run_timeline);
    timeline.add_option("PATH", arguments_.inputs, "A folder of checkpoints, or several checkpoints in order")
        ->required();
    add_tensor(timeline);
    add_decoding(timeline);
    add_device(timeline);
    add_json(timeline);

    CLI::App& watch = add_command("watch", "Report each whole save of a file or folder, as it comes", run_watch);
    watch.add_option("PATH", arguments_.path, "A file, a model's folder, or a folder of checkpoints")->required();
    watch.add_option("--saves", arguments_.saves, "Stop after this many, counting what is there already")
        ->check(CLI::PositiveNumber);
    add_choice(watch);
    add_json(watch);
  }

  void declare_teaching() {
    LayoutArguments& access = arguments_.access;
    CLI::App& layout =
        add_command("layout", "Say what one warp's read of a layout costs, or draw the layout", run_layout);
    layout.add_option("PATH", arguments_.path, "A file to take the tensor from, in place of --shape");
    layout.add_option("--shape", arguments_.shape, "Such as 32x32");
    layout.add_option("--dtype", arguments_.dtype, "With --shape (default f32)");
    layout.add_option("--layout", access.scheme, list_names(all_layout_schemes()));
    layout.add_option("--tile", access.tile, "Of the tiled layout (default 4x4)");
    layout.add_option("--pitch", access.pitch, "Elements from one row, or column, to the next");
    layout.add_option("--strides", access.strides, "In elements, such as 32,1");
    layout.add_option("--offset", access.offset, "The address of the first element, in elements");
    layout.add_option("--warp", access.warp, "row (along the last axis; the default), column or tile");
    layout.add_option("--at", access.at, "The index where the warp begins, which a diagram marks");
    layout.add_flag("--measure", access.measures, "Run the pattern, and print its bandwidth beside the model's");
    const std::string group = "Diagram";
    layout.add_option("-o,--output", arguments_.output, "A .png or .svg file")->group(group);
    layout.add_option("--size", arguments_.size, "WIDTHxHEIGHT (default 1920x1080)")->group(group);
    layout.add_option("--topic", access.topic, "addresses, bits or access")->group(group);
    layout.add_option("--color", access.tint, list_names(kTints))->group(group);
    layout.add_flag("--path", access.shows_path, "Join the cells in the order of their addresses")->group(group);
    add_choice(layout);
    add_json(layout);

    CLI::App& lessons = add_command("lessons", "List the lessons, or check one and print its answers", run_lessons);
    lessons.add_option("LESSON", arguments_.path, "A name or a file");
    add_device(lessons);
    add_json(lessons);
  }

  void declare_helpers() {
    const auto print_script = +[](const Arguments& arguments) { print(completion_script(arguments.path)); };
    add_command("completion", "Print a shell's completion script", print_script)
        .add_option("SHELL", arguments_.path)
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));

    CLI::App& serve = add_file_command("serve", "Give a file's tensors to the Python package", run_serve);
    serve.group(kHidden)->add_option("--dtype", arguments_.dtype);
  }

  CLI::App program_{"Tensorloupe shows tensors as heatmaps. With no subcommand, it opens the window.", "tensorloupe"};
  Arguments arguments_;
  Command chosen_;  // Empty for the window.
};

}  // namespace
}  // namespace tensorloupe::app

int main(int argc, char** argv) {
  using namespace tensorloupe;
  ignore_file_size_signal();
  try {
    return app::CommandLine().run(argc, argv);
  } catch (const std::bad_alloc&) {
    app::print_message("out of memory");
  } catch (const std::exception& error) {
    app::print_message(error.what());
  }
  return app::kCouldNotDoTheJob;
}
