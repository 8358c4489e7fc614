#include "core/document/edit.h"

#include "core/analysis/repair_plan.h"
#include "core/base/name_index.h"
#include "core/base/names.h"
#include "core/formats/surgery.h"
#include "core/formats/tcnn/initialize.h"
#include "core/store/edits.h"
#include "core/store/rebuilds.h"

namespace tensorloupe {
namespace {

using namespace edit;

// The tensor that an edit names, and the view that it gives.
struct Subject {
  Subject(const Document& document, const std::string& name, std::string_view view_text = "")
      : index(index_of(document.file(), name)),
        state(document.state(index)),
        view(parse_view(view_text, state.whole.layout.shape)) {}

  std::string where() const { return view.text().empty() ? "" : " in " + view.text(); }

  size_t index;
  TensorState state;
  View view;
};

std::vector<Element> parse_elements(DType dtype, std::string_view text) {
  constexpr std::string_view kSeparators = ",; \t[]";
  std::vector<Element> elements;
  for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(kSeparators, start), text.size());
    elements.push_back(parse_element(dtype, text.substr(start, end - start)));
    start = end;
  }
  return elements;
}

Rebuilt rebuild(const Document& document, const Resize& edit) {
  const Subject subject(document, edit.tensor);
  const DType dtype = subject.state.whole.dtype;
  const Element fill = trimmed(edit.fill).empty() ? Element{dtype, 0} : parse_element(dtype, edit.fill);
  return {{subject.index, resized(subject.state.whole, edit.shape, fill)}, "Resize to " + shape_text(edit.shape)};
}

Rebuilt rebuild(const Document& document, const AppendValues& edit) {
  const Subject subject(document, edit.tensor);
  const LazyTensor& tensor = subject.state.whole;
  std::vector<Element> values = parse_elements(tensor.dtype, edit.values);
  Shape slices = tensor.layout.shape;
  if (edit.axis < 0 || edit.axis >= tensor.layout.rank())
    fail("shape {} has no axis {}", shape_text(slices), edit.axis);
  slices.erase(slices.begin() + edit.axis);
  const int64_t per_slice = element_count(slices);
  const int64_t count = std::ssize(values);
  if (count == 0 || (count > 1 && (per_slice == 0 || count % per_slice != 0)))
    fail("Type one value, or {} for each new slice.", with_commas(per_slice));
  slices.insert(slices.begin(), count == 1 ? 1 : count / per_slice);
  std::vector<int> axes(slices.size());
  for (int axis = 0; axis < std::ssize(slices); ++axis)
    axes[axis] = axis == edit.axis ? 0 : axis < edit.axis ? axis + 1 : axis;
  const LazyTensor more = apply_view(tensor_of_elements(std::move(values), slices), View(slices).permute(axes));
  return {{subject.index, appended(tensor, edit.axis, more)}, fmt("Append {}", counted(more.layout.count(), "value"))};
}

Rebuilt rebuild(const Document& document, const AppendTensor& edit) {
  const Subject subject(document, edit.tensor);
  const Subject donor(edit.donor.document ? *edit.donor.document : document, edit.donor.tensor, edit.donor.view);
  return {{subject.index, appended(subject.state.whole, edit.axis, apply_view(donor.state.whole, donor.view))},
          "Append " + printable(edit.donor.tensor) + edit.donor.view};
}

Rebuilt rebuild(const Document& document, const Cast& edit) {
  const Subject subject(document, edit.tensor);
  return {{subject.index, converted(subject.state.whole, parse_dtype(edit.dtype))}, "Cast to " + edit.dtype};
}

Rebuilt rebuild(const Document& document, const Relayout& edit) {
  const Subject subject(document, edit.tensor);
  const LazyTensor result = relaid(subject.state.whole, edit.order, edit.pitch);
  const std::string order = edit.order == Order::row_major ? "Row-major" : "Column-major";
  return {{subject.index, result}, result.layout.is_dense(edit.order) ? order : fmt("{}, pitch {}", order, edit.pitch)};
}

Rebuilt rebuild(const Document& document, const MakeContiguous& edit) {
  const Subject subject(document, edit.tensor, edit.view);
  return {{subject.index, lazy_dense_copy(apply_view(subject.state.whole, subject.view), Order::row_major), false},
          "Make contiguous" + (edit.view.empty() ? "" : " " + edit.view)};
}

Rebuilt rebuild(const Document& document, const LayOut& edit) {
  const Subject subject(document, edit.tensor);
  const SchemeInfo* row = edit.scheme.empty() ? nullptr : &row_named(all_layout_schemes(), edit.scheme, "layout");
  const LaidOutTensor before = subject.state.laid_out();
  const LaidOutTensor after =
      row != nullptr ? with_scheme(before, row->scheme, edit.tile) : with_pitch(before, edit.pitch);
  return {{.tensor = subject.index,
           .whole = after.whole,
           .index_map = after.whole == before.whole ? after.map : std::nullopt},
          row != nullptr ? fmt("Layout: {}", row->title) : fmt("Pitch {}", edit.pitch)};
}

template <class Kind>
concept Rebuilding = requires(const Document& document, const Kind& kind) { rebuild(document, kind); };

class Editor {
 public:
  Editor(Document& document, const Edit& edit, uint64_t gesture)
      : document_(document), edit_(std::make_shared<const Edit>(edit)), gesture_(gesture) {}

  void operator()(const Initialize& edit) {
    const Subject subject(document_, edit.tensor, edit.view);
    std::string label(info(edit.initializer.kind).name);
    if (is_random(edit.initializer.kind)) label += fmt(", seed {}", edit.seed);
    if (edit.initializer.scale != 1) label += ", scale " + short_real(edit.initializer.scale);
    change(subject, label + subject.where(), [&](const LazyTensor& tensor) {
      Pcg32 generator(edit.seed);
      return reinitialized(tensor, subject.view, edit.initializer, generator);
    });
  }

  void operator()(const InitializeNetwork& edit) {
    document_.edit(tcnn::trainer_initialization(document_.file(), edit.seed),
                   deed(fmt("Whole network, Trainer seed {}", edit.seed)));
  }

  void operator()(const Fill& edit) {
    const Subject subject(document_, edit.tensor, edit.view);
    const Element value = parse_element(subject.state.whole.dtype, edit.value);
    change(subject, fmt("Fill {}with {}", edit.view.empty() ? "" : edit.view + " ", to_text(value)),
           [&](const LazyTensor& tensor) { return filled(tensor, subject.view, value); });
  }

  void operator()(const SetElement& edit) {
    const Subject subject(document_, edit.tensor, edit.view);
    const Element value = parse_element(subject.state.whole.dtype, edit.value);
    change(subject, fmt("Set [{}] to {}", join(edit.index, ", "), to_text(value)),
           [&](const LazyTensor& tensor) { return with_element(tensor, subject.view, edit.index, value); });
  }

  void operator()(const Mend& edit) {
    const Subject subject(document_, edit.tensor, edit.view);
    const TensorFile& file = document_.file();
    edit.repair.check();
    std::vector<RepairTarget> targets = targets_of_repair(file, subject.index, subject.view, edit.repair);
    for (const std::string& name : edit.others) {
      const Subject other(document_, name);
      std::ranges::move(targets_of_repair(file, other.index, other.view, edit.repair), std::back_inserter(targets));
    }
    const StorageVersions versions = repaired_storages(targets);
    std::vector<TensorEdit> edits;
    for (const RepairTarget& target : targets) {
      const auto is_it = [&](const NamedTensor& named) {
        return named.tensor.storage == target.tensor.storage && named.tensor.layout == target.tensor.layout;
      };
      edits.push_back(
          {static_cast<size_t>(std::ranges::find_if(file.tensors, is_it) - file.tensors.begin()),
           [storage = versions.at(target.tensor.storage)](const LazyTensor&) { return LazyTensor{storage}; }});
    }
    const std::string where =
        edit.others.empty() ? subject.where() : " in " + counted(std::ssize(edit.others) + 1, "tensor");
    if (!edits.empty()) document_.edit(edits, deed(edit.repair.text() + where));
  }

  template <Rebuilding Kind>
  void operator()(const Kind& edit) {
    const auto [replacement, label] = rebuild(document_, edit);
    if (replacement.whole == document_.state(replacement.tensor).whole)
      return document_.set_index_map(replacement.tensor, replacement.index_map, deed(label));
    document_.replace({&replacement, 1}, deed(label));
  }

  void operator()(const Reinterpret& edit) {
    const Subject subject(document_, edit.tensor);
    const Reinterpreted result = reinterpreted(subject.state.whole, edit.reading);
    const std::string label =
        fmt("Reinterpret as {} {}", dtype_name(result.tensor.dtype), shape_text(result.tensor.layout.shape));
    if (edit.alias.empty()) return reread(subject, result, label);
    if (result.tensor.storage != subject.state.whole.storage)
      fail("Packed or unaligned elements need a copy, so they cannot be an alias.");
    document_.add(edit.alias, result.tensor, deed(label));
  }

  void operator()(const Restride& edit) {
    const Subject subject(document_, edit.tensor, edit.view);
    LaidOutTensor before = subject.state.laid_out();
    before.view = subject.view;
    const LaidOutTensor after = restrided(before, edit.layout);
    std::string label = fmt("Shape {}, strides ({}), offset {}", shape_text(edit.layout.shape),
                            join(edit.layout.strides, ", "), edit.layout.offset);
    if (after.whole == before.whole) return document_.set_view(subject.index, after.view, std::move(label));
    reread(subject, {after.whole, 0, keeps_every_element(before, after)}, label);
  }

  void operator()(const Alias& edit) {
    const Subject subject(document_, edit.tensor, edit.view);
    const LazyTensor alias = apply_view(subject.state.whole, subject.view);
    if (alias.storage != subject.state.whole.storage)
      fail("Strides cannot express this reshape, so it cannot share the tensor's memory.");
    document_.add(edit.name, alias, deed("Alias of " + printable(edit.tensor) + edit.view));
  }

  void operator()(const Pack& edit) {
    if (edit.tensors.size() < 2) fail("Choose two tensors or more.");
    const std::vector<size_t> indices = indices_of(edit.tensors);
    std::vector<LazyTensor> tensors;
    tensors.reserve(indices.size());
    for (const size_t index : indices) tensors.push_back(document_.state(index).whole);
    tensors = packed_together(tensors);
    std::vector<Document::Replacement> replacements;
    replacements.reserve(indices.size());
    for (size_t i = 0; i < indices.size(); ++i) replacements.push_back({indices[i], tensors[i]});
    document_.replace(replacements, deed("Pack " + counted(std::ssize(indices), "tensor")));
  }

  void operator()(const Rename& edit) {
    const std::vector<NewName> names = names_by_pattern(document_.file(), edit.pattern, edit.replacement);
    if (names.empty()) fail("{} changes no name", in_quotes(edit.pattern));
    document_.rework([&](TensorFile& file) { rename_tensors(file, names); },
                     deed(names.size() == 1 ? "Rename to " + printable(names.front().name)
                                            : "Rename " + counted(std::ssize(names), "tensor")));
  }

  void operator()(const Delete& edit) {
    const std::vector<size_t> indices = with_their_parts(document_.file(), indices_of(edit.tensors));
    document_.rework([&](TensorFile& file) { delete_tensors(file, indices); },
                     deed("Delete " + (indices.size() == 1 ? printable(edit.tensors.front())
                                                           : counted(std::ssize(indices), "tensor"))));
  }

  void operator()(const Copy& edit) {
    const TensorFile& source = (edit.donor.document ? *edit.donor.document : document_).file();
    const size_t index = index_of(source, edit.donor.tensor);
    document_.rework([&](TensorFile& file) { copy_tensor_from(file, source, index, edit.name); },
                     deed("Copy " + printable(edit.donor.tensor) +
                          (edit.donor.document ? " from " + printable(edit.donor.document->title()) : "")));
  }

  void operator()(const SetMetadata& edit) {
    document_.rework([&](TensorFile& file) { set_metadata(file, edit.key, edit.value); },
                     deed(fmt("{} {}", edit.value ? "Set" : "Remove", printable(edit.key))));
  }

 private:
  Document::Deed deed(std::string label) const { return {std::move(label), edit_}; }

  std::vector<size_t> indices_of(std::span<const std::string> names) const {
    NameIndex all(document_.file().tensors.size());
    for (const NamedTensor& named : document_.file().tensors) all.add(named.name);
    std::vector<size_t> indices;
    for (const std::string& name : names) {
      const std::optional<size_t> index = all.find(name);
      indices.push_back(index ? *index : index_of(document_.file(), name));
    }
    return indices;
  }

  void change(const Subject& subject, std::string label, const std::function<LazyTensor(const LazyTensor&)>& apply) {
    document_.edit(std::array{TensorEdit{subject.index, apply}}, deed(std::move(label)), gesture_);
  }

  void reread(const Subject& subject, const Reinterpreted& result, std::string label) {
    if (result.tensor == subject.state.whole) return;
    const Document::Replacement replacement{subject.index, result.tensor, false,
                                            reread_as(document_.file().tensors[subject.index], result)};
    document_.replace({&replacement, 1}, deed(std::move(label)));
  }

  Document& document_;
  std::shared_ptr<const Edit> edit_;
  uint64_t gesture_;
};

}  // namespace

void apply_edit(Document& document, const Edit& edit, uint64_t gesture) {
  std::visit(Editor(document, edit, gesture), edit.what);
}

std::optional<Rebuilt> rebuilt_by(const Document& document, const Edit& edit) {
  return std::visit(
      [&]<class Kind>(const Kind& kind) -> std::optional<Rebuilt> {
        if constexpr (Rebuilding<Kind>) return rebuild(document, kind);
        return std::nullopt;
      },
      edit.what);
}

}  // namespace tensorloupe
