#include <algorithm>
#include <map>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/json/native.h"
#include "core/formats/stored_elements.h"
#include "core/formats/tcnn/trainer.h"
#include "core/formats/tcnn/weight_copies.h"

namespace tensorloupe::tcnn {
namespace {

using Role = StoredBlob::Role;

int64_t total_count(std::span<const NamedTensor> tensors) {
  int64_t count = 0;
  for (const NamedTensor& named : tensors) count += named.tensor.layout.count();
  return count;
}

// One after another, each in row-major order.
void write_blob(const SaveJob& job, TreeWriter& writer, std::span<const NamedTensor> tensors, DType dtype) {
  const SaveOptions options{dtype};
  const SaveJob typed{job.file, options, job.cache, job.out, job.notes};
  const int64_t bytes = packed_bytes(dtype, total_count(tensors));
  auto next = tensors.begin();
  std::optional<ElementStream> stream;
  int64_t done = 0;
  writer.blob(bytes, [&] {
    report_progress(done, bytes);
    const ProgressScope counted_here(done, 0, bytes);
    std::span<const std::byte> chunk;
    while ((!stream || (chunk = stream->next_packed()).empty()) && next != tensors.end())
      stream.emplace(typed, *next++, Order::row_major);
    done += std::ssize(chunk);
    return chunk;
  });
}

// Which tensors go into which of the source's blobs, and what cannot be kept.
class Plan {
 public:
  explicit Plan(const TensorFile& file) {
    for (const NamedTensor& named : file.tensors) unplaced_.emplace(named.name, &named);
    if (file.trainer) take_parameters(*file.trainer);
    if (parameters.empty()) {
      take_everything(file.tensors);
      return;
    }
    source = file.trainer.get();
    for (const StoredBlob& blob : std::span(source->blobs).subspan(1)) take_state(blob);
    if (fits_config_) carry_edits_into_copies();
    drops_optimizer = source->node->contains("optimizer") && (drops_optimizer || !fits_config_);
    if (drops_optimizer) losses.emplace_back("the optimizer state no longer matches the parameters, and is left out");
    if (!fits_config_) losses.emplace_back("the parameters no longer fit the network's config");
    for (const auto& [name, named] : unplaced_) {
      if (!is_within_placed(named->tensor)) note_left_out(name);
    }
  }

  const Trainer* source = nullptr;  // Null if none of its parameters are being saved.
  std::vector<NamedTensor> parameters;
  std::map<const Json*, std::pair<const StoredBlob*, std::vector<NamedTensor>>> state;
  bool drops_optimizer = false;
  std::vector<std::string> losses;

 private:
  // Reinterpreting changes no bytes, so a tensor goes back as the file had it.
  std::optional<NamedTensor> take(const std::string& name) {
    const auto found = unplaced_.extract(name);
    if (!found) return std::nullopt;
    NamedTensor named = *found.mapped();
    if (named.reread && named.reread->in_same_memory) {
      named.tensor = {named.tensor.storage, named.reread->dtype, named.reread->layout};
    } else if (named.reread) {
      losses.push_back(fmt("{} is saved as it was reinterpreted, not as the bytes that it was", in_quotes(name)));
    }
    placed_.push_back(named.tensor);
    return named;
  }

  // Such an alias has no values of its own to lose.
  bool is_within_placed(const LazyTensor& alias) const {
    const Reach bytes = alias.byte_reach();
    return std::ranges::any_of(placed_, [&](const LazyTensor& home) {
      const Reach room = home.byte_reach();
      return home.storage == alias.storage && room.first <= bytes.first && bytes.end <= room.end &&
             room.length() == home.file_bytes();
    });
  }

  void note_left_out(const std::string& name) {
    losses.push_back(fmt("{} is no part of the network, and is left out", in_quotes(name)));
  }

  void take_parameters(const Trainer& trainer) {
    for (const NamedTensor& part : trainer.blobs.front().parts) {
      const std::optional<NamedTensor> now = take(part.name);
      if (now) parameters.push_back(*now);
      // Such as through a flip, which the state cannot be trusted to follow.
      if (now && now->tensor.storage == part.tensor.storage && !now->tensor.layout.is_dense(Order::row_major))
        drops_optimizer = true;
      const Layout& old = part.tensor.layout;
      fits_config_ = fits_config_ && now &&
                     (trainer.network.parts.empty() ? now->tensor.layout.count() == old.count()
                                                    : now->tensor.layout.shape == old.shape);
    }
  }

  // Layers that have been through another format have lost their order, but not their names.
  void take_everything(const std::vector<NamedTensor>& tensors) {
    const auto is_layer = [](const NamedTensor& named) { return place_in_blob(named.name).has_value(); };
    const auto is_state = [](const NamedTensor& named) {
      return named.name.starts_with("optimizer.") || named.name == "density_grid";
    };
    const bool is_network = std::ranges::any_of(
        tensors, [&](const NamedTensor& named) { return is_layer(named) || named.name == "params"; });
    for (const NamedTensor& named : tensors) {
      if (is_network && is_state(named)) {
        note_left_out(named.name);
      } else {
        parameters.push_back(named);
      }
    }
    if (std::ranges::all_of(parameters, is_layer))
      std::ranges::stable_sort(parameters, {}, [](const NamedTensor& named) { return place_in_blob(named.name); });
  }

  void take_state(const StoredBlob& blob) {
    std::vector<NamedTensor> parts;
    for (const NamedTensor& part : blob.parts) {
      const std::optional<NamedTensor> now = take(part.name);
      parts.push_back(now ? *now : part);
      const Layout& layout = parts.back().tensor.layout;
      if (blob.role == Role::optimizer) {
        drops_optimizer = drops_optimizer || layout.count() != part.tensor.layout.count();
      } else if (layout.shape != part.tensor.layout.shape) {
        fail("the density grid must keep its shape, {}, not {}", shape_text(part.tensor.layout.shape),
             shape_text(layout.shape));
      } else {
        parts.back().tensor =
            parts.back().tensor == part.tensor ? blob.flat.tensor : to_morton_order(parts.back().tensor);
      }
    }
    state.try_emplace(blob.node, &blob, std::move(parts));
  }

  // These optimizers load their own copies of the weights in place of the parameters.
  void carry_edits_into_copies() {
    std::vector<LazyTensor> opened;
    std::vector<LazyTensor> edited;
    for (const NamedTensor& part : source->blobs.front().parts) opened.push_back(part.tensor);
    edited.reserve(parameters.size());
    for (const NamedTensor& named : parameters) edited.push_back(named.tensor);
    if (opened == edited) return;
    for (auto& [node, entry] : state) {
      auto& [blob, parts] = entry;
      if (!holds_weight_copies(blob->flat.name) || drops_optimizer) continue;
      std::vector<LazyTensor> copies;
      for (const NamedTensor& part : parts) copies.push_back(part.tensor);
      const std::optional<LazyTensor> merged = with_edits(copies, opened, edited);
      drops_optimizer = !merged;
      if (merged) parts = {{blob->flat.name, *merged}};
    }
  }

  std::map<std::string, const NamedTensor*> unplaced_;
  std::vector<LazyTensor> placed_;
  bool fits_config_ = true;
};

DType saved_parameter_type(const Plan& plan, const SaveOptions& options) {
  const NamedTensor& first = plan.parameters.front();
  const DType dtype = options.dtype.value_or(first.tensor.dtype);
  constexpr std::string_view kRule = "tiny-cuda-nn needs all values as f32 or all as f16";
  if (dtype != DType::f16 && dtype != DType::f32)
    fail("{}, but {} is {}; choose a type", kRule, in_quotes(first.name), dtype_name(dtype));
  for (const NamedTensor& named : plan.parameters) {
    if (options.dtype.value_or(named.tensor.dtype) == dtype) continue;
    fail("{}, but {} is {} and {} is {}; choose a type", kRule, in_quotes(first.name), dtype_name(dtype),
         in_quotes(named.name), dtype_name(named.tensor.dtype));
  }
  return dtype;
}

class TrainerWriter {
 public:
  TrainerWriter(const SaveJob& job, TreeWriter& writer)
      : job_(job), writer_(writer), plan_(job.file), dtype_(saved_parameter_type(plan_, job.options)) {
    job.notes.insert(job.notes.end(), plan_.losses.begin(), plan_.losses.end());
  }

  void write() {
    if (plan_.source == nullptr || !is_snapshot(*tree())) {
      write_trainer();
    } else {
      writer_.merged_object({{"snapshot", [&] { write_trainer(); }}}, &tree()->root, tree());
    }
  }

 private:
  const JsonTree* tree() const { return job_.file.tree.get(); }

  void write_trainer() {
    std::vector<TreeWriter::Member> members{
        writer_.member("n_params", total_count(plan_.parameters)),
        {"params_binary", [&] { write_blob(job_, writer_, plan_.parameters, dtype_); }},
        writer_.member("params_type", dtype_ == DType::f32 ? "float" : "__half")};
    const Json* kept = plan_.source != nullptr ? plan_.source->node : nullptr;
    for (const std::string key : {"optimizer", "density_grid_binary"}) {
      if (kept == nullptr || !kept->contains(key) || (key == "optimizer" && plan_.drops_optimizer)) continue;
      members.push_back({key, [this, &node = (*kept)[key]] { write_state(node); }});
    }
    writer_.merged_object(members, kept, tree(), std::array<std::string_view, 1>{"optimizer"});
  }

  void write_state(const Json& node) {
    if (const auto found = plan_.state.find(&node); found != plan_.state.end()) {
      const auto& [blob, parts] = found->second;
      write_blob(job_, writer_, parts, blob->has_parameter_type ? dtype_ : blob->flat.tensor.dtype);
    } else if (node.is_object()) {
      std::vector<TreeWriter::Member> members;
      for (const auto& item : node.items())
        members.push_back({item.key(), [this, &value = item.value()] { write_state(value); }});
      writer_.merged_object(members, nullptr, nullptr);
    } else if (node.is_array()) {
      writer_.begin_array(node.size());
      for (const Json& item : node) write_state(item);
      writer_.end();
    } else {
      writer_.copy(node, *tree());
    }
  }

  const SaveJob& job_;
  TreeWriter& writer_;
  Plan plan_;
  DType dtype_;
};

// All of the buffer, with any bytes around and between the elements, if the tensors still lie in it.
std::optional<LazyTensor> whole_buffer(const TensorFile& file, const SaveOptions& options) {
  if (options.dialect != Dialect::same_as_source || options.dtype) return std::nullopt;
  const LazyStorage::Pointer& storage = file.tensors.front().tensor.storage;
  const bool intact = storage->bytes() == file.tree->blob_at(file.tree->root).bytes &&
                      std::ranges::all_of(file.tensors, [&](const NamedTensor& named) {
                        return named.tensor.storage == storage && info(named.tensor.dtype).encoding.bits >= 8;
                      });
  return intact ? std::optional(LazyTensor{storage, DType::u8, Layout::dense({storage->bytes()})}) : std::nullopt;
}

bool stays_bare(const TensorFile& file, const SaveOptions& options) {
  return file.tree && is_bare_buffer(*file.tree) &&
         (options.dialect == Dialect::same_as_source ||
          options.dtype.value_or(file.tensors.front().tensor.dtype) == DType::u8);
}

void write_bare_buffer(const SaveJob& job, TreeWriter& writer) {
  if (const std::optional<LazyTensor> buffer = whole_buffer(job.file, job.options)) {
    write_blob(job, writer, std::array{NamedTensor{job.file.tensors.front().name, *buffer}}, DType::u8);
    return;
  }
  if (job.options.dialect == Dialect::same_as_source)
    job.notes.emplace_back("the buffer now holds just the elements, row-major");
  if (job.file.tensors.size() > 1) fail("a bare buffer holds one tensor, not {}", job.file.tensors.size());
  write_blob(job, writer, job.file.tensors, job.dtype_of(job.file.tensors.front()));
}

}  // namespace

bool is_from_tcnn(const TensorFile& file) { return file.tree && !is_native(*file.tree); }

bool is_chosen_dialect(const TensorFile& file, const SaveOptions& options) {
  return options.dialect == Dialect::tcnn || (options.dialect == Dialect::same_as_source && is_from_tcnn(file));
}

void write_tcnn(const SaveJob& job, TreeWriter& writer) {
  if (job.options.encoding == JsonEncoding::values) fail("tiny-cuda-nn files hold bytes, not values");
  if (job.file.tensors.empty()) fail("there are no tensors to save");
  if (stays_bare(job.file, job.options)) {
    write_bare_buffer(job, writer);
  } else {
    TrainerWriter(job, writer).write();
  }
}

std::string first_loss(const TensorFile& file, const SaveOptions& options) {
  if (file.tensors.empty()) return "there are no tensors";
  if (!file.trainer)
    return whole_buffer(file, options) ? "" : "the tensor no longer lies in the buffer that was opened";
  try {
    const Plan plan(file);
    saved_parameter_type(plan, options);
    if (plan.source == nullptr) return "the parameters are left out";
    return plan.losses.empty() ? "" : plan.losses.front();
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace tensorloupe::tcnn
