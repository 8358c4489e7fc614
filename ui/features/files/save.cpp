#include <algorithm>
#include <array>

#include "core/formats/fetching.h"
#include "core/formats/folder_saving.h"
#include "core/formats/format_table.h"
#include "core/formats/patching.h"
#include "core/formats/saved_metadata.h"
#include "core/live/live_programs.h"
#include "core/live/live_source.h"
#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/file_browser.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

bool is_damaged(const NamedTensor& named) { return named.tensor.storage->damage() != nullptr; }

// What a save of the whole document would lack. Empty if nothing.
std::string gaps_in(const TensorFile& file, const LiveSource* source) {
  if (source != nullptr && !source->is_all_of_one_step()) {
    return fmt("its tensors were not all sent at one step{}",
               source->takes_requests() ? ". Use Fetch all in the Live tab first" : "");
  }
  if (!file.incomplete.empty()) return file.incomplete;
  const auto is_unread = [&](const NamedTensor& named) {
    const bool is_cleared_gradient = source != nullptr && named.is_auxiliary;
    return !named.decoding && is_damaged(named) && !is_cleared_gradient;
  };
  const int64_t unread = file.skipped_tensors + std::ranges::count_if(file.tensors, is_unread);
  return unread == 0 ? "" : fmt("{} could not be read", counted(unread, "tensor"));
}

class SaveDialog final : public Form {
 public:
  SaveDialog(Session& session, std::shared_ptr<Document> document, std::function<void()> then)
      : Form("Save as", 820),
        document_(std::move(document)),
        then_(std::move(then)),
        browser_(session, "", FileBrowser::For::writing) {
    const TensorHandle& current = session.workspace.current();
    if (current && current.document == document_ && !then_) {
      tensor_ = current;
      target_ = session.viewer().target();
      if (const DiffView::Side side = session.diff_view().subject(); side != DiffView::Side::own) {
        compared_ = apply_view(values_on_screen(session), session.viewer().target_in_view());
        compared_label_ = session.diff_view().label_of(side);
        view_suffix_ = side == DiffView::Side::difference ? "-difference.json" : "-other.json";
      }
      if (!target_.text().empty() || compared_) scope_ = kView;
    }
    const LiveSource* source = session.get<LivePrograms>().source_of(document_);
    gaps_ = gaps_in(document_->file(), source);
    keeps_older_values_ = source != nullptr && gaps_.empty() && source->has_older_values();
    if (source != nullptr && source->is_watched()) live_suffix_ = fmt("-step-{}", source->step());
    if (can_be_folder() && std::filesystem::is_regular_file(document_->path()) && document_->file().parts.size() > 1)
      browser_.go_to(folder_of(document_->file()));
    browser_.name = suggested_name();
  }

  void draw(Session& session) override {
    if (!obstacle_.empty())
      wrapped_text(fmt("Save cannot replace {}: {}.", printable(document_->title()), obstacle_), colors().warning);
    log_text("obstacle", obstacle_);
    draw_format_notice();
    if (scope_ == kDocument && !gaps_.empty())
      wrapped_text(fmt("The saved file will not be the whole model: {}.", gaps_), colors().warning);
    log_text("gaps", gaps_);
    if (scope_ == kDocument && to_fetch_ >= kNotableFetch)
      wrapped_text(fmt("Saving fetches {} from the server.", short_bytes(to_fetch_)), colors().warning);
    if (scope_ == kDocument && keeps_older_values_) {
      constexpr const char* kNotice = "Some tensors, such as cleared gradients, are from an earlier step.";
      wrapped_text(kNotice, colors().warning);
      log_text("older", kNotice);
    }
    const bool picked = browser_.draw_list(session, 9);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    draw_scope();
    draw_format();
    if (!then_) dtype_dropdown(dtype_, "As it is", extension() == ".gguf" ? WithBlockTypes::yes : WithBlockTypes::no);
    if (scope_ == kDocument && private_values_ > 0 && !keeps_source_bytes() && !is_pytorch()) {
      checkbox("Keep the other values", keeps_metadata_,
               "Save the pickle's settings and strings as metadata. They may hold paths, or a token.");
    }
    draw_buttons(browser_.is_asking_to_replace() ? "Replace" : "Save", [&] { return save(session); }, picked);
  }

 private:
  static constexpr int kView = 0;
  static constexpr int kDocument = 2;

  std::string extension() const { return extension_of(browser_.name); }
  bool is_json() const { return extension() == ".json" || extension() == ".msgpack"; }

  bool is_pytorch() const {
    const Format* writer = format_to_write(browser_.name);
    return writer != nullptr && writer->write == write_torch;
  }

  bool keeps_source_bytes() const {
    return can_patch_ && scope_ == kDocument && !dtype_ && extension() == origin_extension(document_->file());
  }

  bool from_tcnn() const { return document_->file().trainer != nullptr; }
  bool can_be_folder() const { return scope_ == kDocument && is_folder_model(document_->file()); }
  bool is_folder() const { return can_be_folder() && !is_tensor_extension(extension()); }

  std::string suggested_name() const {
    if (scope_ != kDocument) return file_name_for(tensor_.name(), scope_ == kView ? view_suffix_ : ".json");
    if (document_->formula() != nullptr) return "result.safetensors";
    const TensorFile& file = document_->file();
    const Format& format = format_of(file);
    const std::string stem = std::filesystem::path(document_->plain_title()).stem().string();
    if (can_be_folder() && !file.parts.empty())
      return file_name_for(document_->was_saved() ? document_->plain_title() : folder_of(file).filename().string(),
                           "-edited");
    if (from_tcnn()) return file_name_for(stem, "-edited" + extension_of(document_->plain_title()));
    if (format.is(Format::kKeepsChanging) && file.tensors.size() > 1)
      return file_name_for(document_->title(), live_suffix_ + ".safetensors");
    // As text, a whole model would take gigabytes.
    const bool has_a_place =
        !format.is(Format::kKeepsChanging) &&
        (!format.saved_as.empty() || format.is(Format::kTable | Format::kHoldsModels) || can_patch_ ||
         (format.write != nullptr && !format.is(Format::kOurDialect | Format::kHoldsOneArray)));
    const std::string_view ending = format.saved_as.empty() ? first_extension(format) : format.saved_as;
    if (!has_a_place || ending.empty() || (format.write == write_safetensors && file.tensors.size() == 1))
      return file_name_for(stem, ".json");
    return file_name_for(stem.substr(0, stem.find("-00001-of-")), fmt("-edited{}", ending));
  }

  void draw_format_notice() const {
    const std::string_view unwritten = format_of(document_->file()).plural;
    if (unwritten.empty() || keeps_source_bytes()) return;
    std::string notice =
        fmt("Tensorloupe does not write {}. Save the tensors as safetensors or JSON; the original stays as it is.",
            unwritten);
    if (can_patch_) {
      notice += fmt(" Or end the name in {} for a copy of it in which only the edited values differ.",
                    origin_extension(document_->file()));
    }
    wrapped_text(notice, colors().warning);
    log_text("format notice", notice);
  }

  void draw_scope() {
    if (!tensor_) return;
    const std::array options{
        Option{"View", fmt("The selection, or else the view with all its slices{}: {}.",
                           compared_ ? ", of " + printable(compared_label_) : "", shape_text(target_.shape()))},
        Option{"Tensor", fmt("All of this tensor: {}.", shape_text(tensor_.state().whole.layout.shape))},
        Option{"Document",
               fmt("{}, with the edits but not the views.",
                   counted(std::ranges::count(document_->file().tensors, nullptr, &NamedTensor::decoding), "tensor"))}};
    const bool name_is_ours = browser_.name == suggested_name();
    field_label("What");
    if (segmented("What", options, scope_) && name_is_ours) browser_.name = suggested_name();
    ImGui::SetCursorPosX(ImGui::GetCursorStartPos().x + dp(kLabelColumn));
    label_text(options[scope_].tip, colors().faint, Font::small);
  }

  void draw_format() {
    std::vector<std::string> extensions = writable_extensions();
    std::vector<Option> options;
    options.reserve(extensions.size());
    for (const std::string& name : extensions) options.push_back({name, "The name's extension decides the format."});
    auto chosen = static_cast<int>(std::ranges::find(extensions, extension()) - extensions.begin());
    const bool had_one = chosen < std::ssize(extensions);
    if (can_be_folder()) {
      extensions.emplace_back();
      options.push_back({"Folder", "Safetensors shards, with their index, the config and the tokenizer."});
    }
    field_label("Format");
    if (segmented("Format", options, chosen))
      browser_.name =
          browser_.name.substr(0, browser_.name.size() - (had_one ? extension().size() : 0)) + extensions[chosen];
    if (is_folder()) {
      field_label("Shards of");
      text_field("Shard size", shard_size_, "As they are, or a size such as 5G", Font::number);
      return;
    }

    ImGui::BeginDisabled(!is_json());
    field_label("JSON");
    std::vector<Option> encodings{
        {"Values", "Nested lists of numbers, for people and scripts."},
        {"Bytes", "A {\"bytes\": [...]} object for each tensor, as tiny-cuda-nn loads into GPU memory."},
        {"tiny-cuda-nn", "One flat blob of parameters, as its Trainer saves and loads."}};
    segmented("Encoding", encodings, encoding_);
    ImGui::EndDisabled();
  }

  bool save(Session& session) {
    if ((!is_folder() || model_files_in(browser_.path()).empty()) && browser_.enter_if_folder()) return false;
    const std::vector<std::string> extensions = writable_extensions();
    if (!browser_.name.empty() && extension().empty() && !is_folder()) browser_.name += ".json";
    if (std::ranges::count(extensions, extension()) == 0 && !keeps_source_bytes() && !is_folder())
      fail("End the name in one of {}.", join(extensions, ", "));
    SaveOptions options = chosen_options();
    const std::string loss = loss_in_saving(document_->file(), browser_.path(), options);
    const bool is_whole = scope_ == kDocument && !options.dtype && loss.empty();
    if (then_ && !is_whole) fail("In that format, {}. Choose another.", loss);
    for (const std::shared_ptr<Document>& open : session.workspace.documents()) {
      std::error_code not_there;
      if ((open != document_ || !is_whole) && std::filesystem::equivalent(browser_.path(), open->path(), not_there)) {
        fail("That would replace an open document with something else, or with a part of it. Choose another name.");
      }
    }
    TensorFile replacement = document_->file();
    if (scope_ != kDocument) replacement.left_out = "all but the part that is saved";
    const std::string harm = loss_in_replacing(replacement, browser_.path(), options);
    if (!browser_.confirm_replacing(harm)) return false;
    options.accepts_loss = !harm.empty();

    if (is_whole) {
      session.workspace.save(document_, browser_.path(), options, then_);
    } else {
      session.workspace.save_copy(chosen_tensors(), browser_.path(), options);
    }
    return true;
  }

  SaveOptions chosen_options() const {
    SaveOptions options{.dtype = dtype_, .keeps_metadata = keeps_metadata_};
    if (is_folder() && !trimmed(shard_size_).empty()) options.shard_bytes = parse_bytes(shard_size_, Kilo::thousand);
    if (scope_ == kDocument && (format_of(document_->file()).is(Format::kOurDialect) || extension() == ".raw"))
      options.dialect = Dialect::same_as_source;
    if (is_json() && encoding_ == 2) {
      options.dialect = scope_ == kDocument && from_tcnn() ? Dialect::same_as_source : Dialect::tcnn;
    } else if (extension() == ".json") {
      options.encoding = encoding_ == 1 ? JsonEncoding::bytes : JsonEncoding::values;
    }
    return options;
  }

  TensorFile chosen_tensors() const {
    if (scope_ == kDocument) return document_->file();
    const LazyTensor& whole = tensor_.state().whole;
    return {.tensors = {{document_->file().tensors[tensor_.index()].weight_name(), scope_ != kView ? whole
                                                                                   : compared_
                                                                                       ? *compared_
                                                                                       : apply_view(whole, target_)}}};
  }

  std::shared_ptr<Document> document_;
  std::function<void()> then_;
  FileBrowser browser_;
  TensorHandle tensor_;
  View target_;
  std::optional<LazyTensor>
      compared_;  // What the view shows, if that is not the tensor but one that it is set against.
  std::string compared_label_;
  std::string view_suffix_ = "-view.json";
  int64_t private_values_ = private_metadata_count(document_->file());
  bool keeps_metadata_ = false;
  std::string obstacle_ = document_->obstacle_to_saving();
  std::string gaps_;
  int64_t to_fetch_ = bytes_to_fetch(document_->file());
  std::string shard_size_;
  bool keeps_older_values_ = false;
  std::string live_suffix_ = "-live";  // "model.safetensors" would be the name of the user's own weights.
  bool can_patch_ = saves_as_patch(document_->file(), "copy" + origin_extension(document_->file()), {});
  int scope_ = kDocument;
  int encoding_ = from_tcnn() ? 2 : 0;
  std::optional<DType> dtype_;
};

}  // namespace

std::unique_ptr<Dialog> make_save_dialog(Session& session, std::shared_ptr<Document> document,
                                         std::function<void()> then) {
  return std::make_unique<SaveDialog>(session, std::move(document), std::move(then));
}

}  // namespace tensorloupe::ui
