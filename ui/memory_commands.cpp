#include "ui/memory_commands.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/store/rebuilds.h"

namespace tensorloupe::ui {
namespace {

void show_new_values(Session& session) {
  session.viewer.release_range();
  session.viewer.follow(session.workspace.current());
}

void replace(Session& session, const Document::Replacement& replacement, std::string label) {
  check_room(session, replacement.whole.storage->bytes());
  session.workspace.change([&](Document& document) { document.replace({&replacement, 1}, std::move(label)); });
  show_new_values(session);
}

}  // namespace

void check_room(const Session& session, int64_t bytes) {
  const int64_t room = std::max(cpu_backend().memory_bytes(), backend_for(session.cache.device()).memory_bytes());
  if (bytes > room) fail("That takes {}; there is room for {}.", short_bytes(bytes), short_bytes(room));
}

void replace_tensor(Session& session, const LazyTensor& tensor, std::string label, bool keeps_view) {
  replace(session, {session.workspace.current().index, tensor, keeps_view}, std::move(label));
}

void reinterpret_tensor(Session& session, const Reinterpreted& result, std::string label) {
  const TensorHandle& current = session.workspace.current();
  const NamedTensor& named = current.document->file().tensors[current.index];
  if (result.tensor != named.tensor)
    replace(session, {current.index, result.tensor, false, reread_as(named, result)}, std::move(label));
}

void make_contiguous(Session& session) {
  const TensorState state = session.workspace.current().state();
  const std::string view = state.view.text();
  replace_tensor(session, lazy_dense_copy(state.shown, Order::row_major),
                 "Make contiguous" + (view.empty() ? "" : " " + view), false);
  if (const int64_t dropped = state.whole.layout.count() - state.shown.layout.count(); dropped > 0)
    session.jobs.notify(
        fmt("The tensor is now just the view. Undo brings back the other {}.", counted(dropped, "element")));
}

void add_tensor(Session& session, const std::string& name, const LazyTensor& tensor, std::string label) {
  check_room(session, tensor.storage->bytes());
  TensorHandle added = session.workspace.current();
  session.workspace.change([&](Document& document) { added.index = document.add(name, tensor, std::move(label)); });
  session.workspace.select(added);
  show_new_values(session);
}

std::string unused_name(const Session& session, const std::string& stem) {
  const std::vector<NamedTensor>& tensors = session.workspace.current().document->file().tensors;
  std::string name = stem;
  for (int number = 2; std::ranges::count(tensors, name, &NamedTensor::name) > 0; ++number)
    name = fmt("{}_{}", stem, number);
  return name;
}

void alias_target(Session& session) {
  const TensorHandle source = session.workspace.current();
  const View target = session.viewer.target();
  const LazyTensor alias = apply_view(source.state().whole, target);
  if (alias.storage != source.state().whole.storage)
    fail("Strides cannot express this reshape, so it cannot share the tensor's memory.");
  add_tensor(session, unused_name(session, source.name() + "_alias"), alias,
             "Alias of " + printable(source.name()) + target.text());
}

void pack_tensors(Session& session, std::span<const size_t> tensors) {
  if (tensors.size() < 2) fail("Choose two tensors or more.");
  std::vector<LazyTensor> loose;
  for (const size_t index : tensors) loose.push_back(session.workspace.current().document->state(index).whole);
  const std::vector<LazyTensor> packed = packed_together(loose);
  check_room(session, packed.front().storage->bytes());
  std::vector<Document::Replacement> replacements;
  replacements.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) replacements.push_back({tensors[i], packed[i]});
  // The history files a step under its first tensor.
  std::ranges::partition(
      replacements, [&](const auto& replacement) { return replacement.tensor == session.workspace.current().index; });
  session.workspace.change([&](Document& document) {
    document.replace(replacements, fmt("Pack {}", counted(std::ssize(tensors), "tensor")));
  });
}

}  // namespace tensorloupe::ui
