#include "core/document/document_record.h"

#include "core/base/remote_files.h"
#include "core/compute/initializers.h"
#include "core/document/edit.h"
#include "core/document/json_fields.h"
#include "core/document/source_proof.h"
#include "core/document/workspace.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

// In the order of Edit's kinds, and of Provenance's.
const std::initializer_list<std::string_view> kEditNames{"initialize",
                                                         "initialize_network",
                                                         "fill",
                                                         "set_element",
                                                         "repair",
                                                         "resize",
                                                         "append_values",
                                                         "append_tensor",
                                                         "cast",
                                                         "relayout",
                                                         "make_contiguous",
                                                         "reinterpret",
                                                         "alias",
                                                         "pack",
                                                         "lay_out",
                                                         "restride",
                                                         "rename",
                                                         "delete",
                                                         "copy",
                                                         "set_metadata"};
const std::initializer_list<std::string_view> kProvenanceNames{"file", "sample", "text", "initializer", "formula"};

std::string stored_path(const fs::path& path, const RecordPlace& place) {
  if (is_stand_in(path)) return address_or_path(path);
  // The file itself may be a link, such as to a blob with no telling name.
  const fs::path whole = fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
  return (place.folder.empty() ? whole : whole.lexically_relative(place.folder)).generic_string();
}

fs::path path_from(const std::string& text, const RecordPlace& place) {
  return (place.folder / text).lexically_normal();
}

// The fields of each value that a record holds.
class Describer {
 public:
  Describer(JsonFields fields, const RecordPlace& place) : f_(fields), place_(place) {}

  template <class Variant>
  void kind_and_fields(const char* key, Variant& value, std::initializer_list<std::string_view> names) {
    size_t kind = value.index();
    f_.choice(key, kind, names);
    [&]<size_t... kKinds>(std::index_sequence<kKinds...>) {
      ((kind == kKinds && value.index() != kind ? void(value.template emplace<kKinds>()) : void()), ...);
    }(std::make_index_sequence<std::variant_size_v<Variant>>());
    std::visit(*this, value);
  }

  void operator()(edit::Initialize& e) {
    initializer(e.initializer)("tensor", e.tensor)("view", e.view)("seed", e.seed);
  }
  void operator()(edit::InitializeNetwork& e) { f_("seed", e.seed); }
  void operator()(edit::Fill& e) { f_("tensor", e.tensor)("view", e.view)("value", e.value); }
  void operator()(edit::SetElement& e) { f_("tensor", e.tensor)("view", e.view)("index", e.index)("value", e.value); }
  void operator()(edit::Mend& e) {
    Repair& repair = e.repair;
    f_("tensor", e.tensor)("view", e.view)("others", e.others)("replacement", repair.replacement)("factor",
                                                                                                  repair.factor);
    f_("rows", repair.rows)("axis", repair.axis);
    f_.spelled_if_set(
        "bounds", repair.bounds, [](const auto& ends) { return fmt("{}:{}", ends.first, ends.second); }, parse_bounds);
  }
  void operator()(edit::Resize& e) { shape(e.shape)("tensor", e.tensor)("fill", e.fill); }
  void operator()(edit::AppendValues& e) { f_("tensor", e.tensor)("axis", e.axis)("values", e.values); }
  void operator()(edit::AppendTensor& e) { donor(e.donor)("tensor", e.tensor)("axis", e.axis); }
  void operator()(edit::Cast& e) { f_("tensor", e.tensor)("dtype", e.dtype); }
  void operator()(edit::Relayout& e) { order(e.order)("tensor", e.tensor)("pitch", e.pitch); }
  void operator()(edit::MakeContiguous& e) { f_("tensor", e.tensor)("view", e.view); }
  void operator()(edit::Reinterpret& e) { reading(e.reading)("tensor", e.tensor)("alias", e.alias); }
  void operator()(edit::Alias& e) { f_("tensor", e.tensor)("view", e.view)("name", e.name); }
  void operator()(edit::Pack& e) { f_("tensors", e.tensors); }
  void operator()(edit::LayOut& e) { f_("tensor", e.tensor)("scheme", e.scheme)("tile", e.tile)("pitch", e.pitch); }
  void operator()(edit::Restride& e) {
    shape(e.layout.shape)("tensor", e.tensor)("view", e.view)("strides", e.layout.strides)("offset", e.layout.offset);
  }
  void operator()(edit::Rename& e) { f_("pattern", e.pattern)("replacement", e.replacement); }
  void operator()(edit::Delete& e) { f_("tensors", e.tensors); }
  void operator()(edit::Copy& e) { donor(e.donor)("name", e.name); }
  void operator()(edit::SetMetadata& e) { f_("key", e.key)("value", e.value); }

  void operator()(std::monostate& /*file*/) {}
  void operator()(FromSample& p) { f_("sample", p.title); }
  void operator()(FromText& p) { dialect(p.dialect)("text", p.text); }
  void operator()(FromInitializer& p) {
    initializer(p.initializer);
    order(p.order);
    shape(p.shape)("dtype", p.dtype)("seed", p.seed);
  }

  void operator()(FromFormula& p) {
    Json sources = Json::array();
    for (const FormulaSource& source : p.sources) sources.push_back(source_json(source));
    f_("formula", p.text)("operands", sources);
    for (const Json& source : f_.is_reading() ? sources : Json::array()) p.sources.push_back(source_from(source));
  }

  void operator()(OpenOptions& o) {
    f_.spelled(
        "config", o.config, [&](const fs::path& path) { return path.empty() ? "" : stored_path(path, place_); },
        [&](const std::string& text) { return text.empty() ? fs::path() : path_from(text, place_); });
    f_("input_dims", o.input_dims)("output_dims", o.output_dims)("flat", o.stays_flat)("raw", o.raw)("chosen",
                                                                                                     o.chosen);
    reading(o.reading);
    dialect(o.table).choice("decode", *o.decode, {"no", "beside", "instead"})("updates", o.asks_for_updates);
  }

 private:
  // Through the parsers of what users type, which know the limits.
  JsonFields& shape(Shape& sizes) {
    return f_.spelled(
        "shape", sizes, [](const Shape& each) { return each.empty() ? "scalar" : join(each, "x"); }, parse_shape);
  }
  JsonFields& order(Order& value) { return f_.choice("order", value, {"row", "col"}); }

  JsonFields& initializer(Initializer& value) {
    f_.spelled("initializer", value, [](const Initializer& each) { return info(each.kind).name; }, initializer_named);
    return f_("scale", value.scale)("low", value.low)("high", value.high);
  }

  JsonFields& reading(Reading& value) {
    ReadingText text = ReadingText::of(value);
    f_("as_dtype", text.dtype)("as_shape", text.shape)("as_layout", text.order)("as_strides", text.strides);
    f_("as_pitch", text.pitch)("as_offset", text.offset);
    if (f_.is_reading()) value = text.parse();
    return f_;
  }

  JsonFields& dialect(TableDialect& value) {
    const auto spell = [](char mark) { return std::string(1, mark); };
    const auto parse = [](const std::string& text) { return text.at(0); };
    return f_.spelled_if_set("separator", value.separator, spell, parse)
        .spelled_if_set("decimal", value.decimal_mark, spell, parse)("header_rows", value.header_rows);
  }

  // One that is closed, or has moved on since, is kept whole.
  Json source_json(const FormulaSource& source) const {
    const auto open = std::ranges::find_if(place_.written, [&](const std::shared_ptr<Document>& each) {
      return each && each->lineage() == source.document->lineage() && each->version() == source.document->version();
    });
    if (open != place_.written.end()) return {{"letter", source.letter}, {"document", open - place_.written.begin()}};
    return {{"letter", source.letter}, {"from", record_of(*source.document, place_, true)}};
  }

  FormulaSource source_from(const Json& source) const {
    const std::string& letter = string_field(source, "letter");
    std::shared_ptr<Document> document = source.contains("from") ? document_from(source["from"], place_)
                                         : place_.read           ? place_.read(count_field(source, "document"))
                                                                 : nullptr;
    if (!document) fail("a formula's result is left out, since its file {} is", printable(letter));
    if (source.contains("from")) document->set_letter("");
    return {letter, std::move(document)};
  }

  // Its own problems fail the edit that needs it.
  JsonFields& donor(edit::Donor& value) {
    std::vector<std::string> problems;
    std::optional<Json> record;
    if (value.document) record = record_of(*value.document, {place_.folder, problems}, true);
    f_("from", record)("from_tensor", value.tensor)("from_view", value.view);
    if (f_.is_reading() && record) value.document = document_from(*record, {place_.folder, problems});
    if (!problems.empty()) throw Error(problems.front());
    return f_;
  }

  JsonFields f_;
  const RecordPlace& place_;
};

Json edits_json(const Document& document, const RecordPlace& place) {
  Json list = Json::array();
  try {
    const auto edits = document.unsaved_edits();
    if (!edits) fail("they undo what was saved");
    for (const std::shared_ptr<const Edit>& each : *edits) {
      Edit copy = *each;
      Json entry;
      Describer(JsonFields::writing(entry), place).kind_and_fields("edit", copy.what, kEditNames);
      list.push_back(std::move(entry));
    }
  } catch (const Error& reason) {
    place.problems.push_back(fmt("{}: its edits after the first {} cannot be kept as steps: {}",
                                 printable(document.title()), list.size(), reason.what()));
  }
  return list;
}

void replay(Document& document, const Json& edits, const RecordPlace& place) {
  size_t done = 0;
  try {
    for (const Json& entry : edits) {
      report_progress(static_cast<int64_t>(done), std::ssize(edits));
      Edit next = edit::Delete();
      field(entry, "edit");
      Describer(JsonFields::reading(entry), place).kind_and_fields("edit", next.what, kEditNames);
      apply_edit(document, next);
      ++done;
    }
  } catch (const Error& reason) {
    place.problems.push_back(fmt("{}: {} of its {} were replayed: {}", printable(document.title()), done,
                                 counted(std::ssize(edits), "edit"), reason.what()));
  }
}

// Those of tensors that are gone, or have another shape now, are passed over.
void restore_marks(Document& document, const Json& record, const RecordPlace& place) {
  const auto if_it_fits = [&](const Json& entry, const std::function<void(size_t)>& restore) {
    try {
      restore(index_of(document.file(), string_field(entry, "tensor")));
    } catch (const Error& reason) {
      if (entry.contains("text"))
        place.problems.push_back(
            fmt("the note {} has no place: {}", in_quotes(string_field(entry, "text")), reason.what()));
    }
  };
  for (const Json& entry : record.value("views", Json::array())) {
    if_it_fits(entry, [&](size_t index) {
      document.adopt_view(index, parse_view(string_field(entry, "view"), document.state(index).whole.layout.shape));
    });
  }
  for (const Json& entry : record.value("notes", Json::array())) {
    if_it_fits(entry, [&](size_t index) {
      const Index cell = counts_field(entry, "cell");
      check_index(cell, document.state(index).whole.layout.shape);
      document.set_note({document.file().tensors[index].id, cell, string_field(entry, "text")});
    });
  }
}

}  // namespace

bool can_be_made_again(const Document& document) {
  if (document.formula() == nullptr) return !document.path().empty() || document.provenance().index() != 0;
  return std::ranges::all_of(document.formula()->sources,
                             [](const FormulaSource& source) { return can_be_made_again(*source.document); });
}

Json record_of(const Document& document, const RecordPlace& place, bool gives_values) {
  Provenance provenance = document.path().empty() ? document.provenance() : Provenance();
  if (!can_be_made_again(document)) {
    place.problems.push_back(fmt("{} is in no file, so it is left out; save it first", printable(document.title())));
    return {};
  }
  Json record{{"title", document.plain_title()}, {"letter", document.letter()}, {"edits", edits_json(document, place)}};
  Describer(JsonFields::writing(record), place).kind_and_fields("source", provenance, kProvenanceNames);
  if (!document.path().empty()) {
    OpenOptions options = Workspace::for_window(document.was_saved() ? OpenOptions() : document.file().opened_with);
    Describer(JsonFields::writing(record["options"]), place)(options);
    record["path"] = stored_path(document.path(), place);
    if (document.is_outdated() && (gives_values || !record["edits"].empty()))
      place.problems.push_back(fmt("{} has been written since, so {} cannot be replayed", printable(document.title()),
                                   gives_values ? "what was taken from it" : "its edits"));
    record["files"] = proof_of_sources(document, place.folder.empty()                       ? Proof::stamps
                                                 : record["edits"].empty() && !gives_values ? Proof::samples
                                                                                            : Proof::every_byte);
  }
  const std::vector<NamedTensor>& tensors = document.file().tensors;
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (const TensorState& state = document.state(index); state.shown != state.whole)
      record["views"].push_back({{"tensor", tensors[index].name}, {"view", state.view.text()}});
  }
  for (const auto& [id, cell, text] : document.notes()) {
    if (const size_t index = document.place_of(id); index != SIZE_MAX)
      record["notes"].push_back({{"tensor", tensors[index].name}, {"cell", cell}, {"text", text}});
  }
  return record;
}

std::shared_ptr<Document> document_from(const Json& record, const RecordPlace& place) {
  const Json edits = record.value("edits", Json::array());
  const std::string forgone = edits.empty() ? ""
                                            : fmt(", so its {} not replayed",
                                                  edits.size() == 1 ? "edit was" : fmt("{} edits were", edits.size()));
  Provenance provenance;
  std::shared_ptr<Document> document;
  std::string changed;
  try {
    Describer(JsonFields::reading(record), place).kind_and_fields("source", provenance, kProvenanceNames);
    if (auto* formula = std::get_if<FromFormula>(&provenance))
      in_context("the formula " + in_quotes(formula->text), [&] { derive_anew(*formula); });
    if (provenance.index() != 0) {
      document = std::make_shared<Document>(made_from(provenance), "", string_field(record, "title"), provenance);
    } else {
      const std::string where = string_field(record, "path");
      const fs::path path = is_address(where) ? in_context(printable(where), [&] { return locate_address(where); })
                                              : path_from(where, place);
      if (stamp_of(path) == FileStamp{}) fail("{} has moved, or is gone", printable(path.string()));
      OpenOptions options = Workspace::for_window({});
      const Json stored = record.value("options", Json::object());
      Describer(JsonFields::reading(stored), place)(options);
      document = std::make_shared<Document>(open_tensor_file(path, options), path,
                                            record.value("title", path.filename().string()));
      changed = first_changed_source(*document, field(record, "files"));
    }
  } catch (const Error& reason) {
    place.problems.push_back(reason.what() + forgone);
    return nullptr;
  }
  if (const std::string letter = record.value("letter", "");
      letter.size() == 1 && letter >= "a" && letter <= "z" && letter != "x")
    document->set_letter(letter);
  if (changed.empty()) {
    replay(*document, edits, place);
  } else {
    place.problems.push_back(fmt("{} has changed since then{}", printable(changed), forgone));
  }
  restore_marks(*document, record, place);
  return document;
}

}  // namespace tensorloupe
