#include "core/document/edit.h"

#include <gtest/gtest.h>

#include <random>

#include "core/compute/memory.h"
#include "core/document/document_record.h"
#include "core/inspect/counterparts.h"

namespace tensorloupe {
namespace {

std::shared_ptr<Document> generated_document() {
  const Provenance provenance = FromInitializer{"f32", {4, 6}, Order::row_major, Init::arange};
  return std::make_shared<Document>(made_from(provenance), "", "made", provenance);
}

using Listing = std::vector<std::tuple<std::string, DType, Layout, std::vector<double>>>;

Listing contents_of(const Document& document) {
  TensorCache cache(Device::cpu);
  Listing contents;
  for (const NamedTensor& named : document.file().tensors) {
    contents.emplace_back(named.name, named.tensor.dtype, named.tensor.layout,
                          download_values(cache.open(lazy_dense_copy(named.tensor, Order::row_major, DType::f64))));
  }
  return contents;
}

TEST(Edits, RandomOnesAreUndoneAndReplayedFromTheirRecord) {
  using namespace edit;
  std::set<size_t> kinds;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const std::shared_ptr<Document> document = generated_document();
    std::map<size_t, Listing> history{{0, contents_of(*document)}};
    for (int step = 0; step < 12; ++step) {
      const std::vector<NamedTensor>& tensors = document->file().tensors;
      const std::string name = tensors[random() % tensors.size()].name;
      const std::string fresh = std::to_string(99 - step);
      const Donor donor{generated_document(), "tensor", ""};
      const std::vector<Edit> choices{Initialize{name, "[1:]", Initializer::uniform(-2, 3), random()},
                                      Fill{name, "[0]", "-inf"},
                                      SetElement{name, ".T", {1, 0}, "5"},
                                      Mend{name, "", {.factor = 0.1, .bounds = std::pair(-INFINITY, 1.0)}},
                                      Resize{name, {3, 6}, "2"},
                                      AppendValues{name, 1, "8"},
                                      AppendTensor{name, 0, donor},
                                      Cast{name, "f64"},
                                      Relayout{name, Order::column_major, 20},
                                      MakeContiguous{name, ".T"},
                                      Reinterpret{name, {.shape = Shape{2, -1}}, ""},
                                      Alias{name, "[::2]", fresh},
                                      Pack{{tensors.front().name, tensors.back().name}},
                                      LayOut{name, "col"},
                                      Restride{name, "", {{2, 2}, {1, 1}, 0}},
                                      Rename{"^" + name + "$", fresh},
                                      Delete{{name}},
                                      Copy{donor, fresh},
                                      SetMetadata{"key", fresh}};
      const Edit& chosen = choices[random() % choices.size()];
      try {
        apply_edit(*document, chosen);
        kinds.insert(chosen.what.index());
      } catch (const Error&) {
        ASSERT_EQ(contents_of(*document), history[document->steps_done()]);
      }
      history[document->steps_done()] = contents_of(*document);
    }
    std::vector<std::string> problems;
    const auto replayed = document_from(parse_json(dump_json(record_of(*document, {"", problems}))), {"", problems});
    ASSERT_EQ(problems, std::vector<std::string>()) << seed;
    ASSERT_EQ(contents_of(*replayed), contents_of(*document)) << seed;
    ASSERT_EQ(replayed->file().metadata, document->file().metadata);
    for (int trip = 0; trip < 10; ++trip) {
      document->travel_to(random() % history.size());
      ASSERT_EQ(contents_of(*document), history[document->steps_done()]) << seed;
    }
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<decltype(Edit::what)> - 1);  // All but a network's.
}

TEST(Edits, AHandleAndSharedMemoryOutlastARename) {
  const std::shared_ptr<Document> document = generated_document();
  const TensorHandle handle{document, 0};
  apply_edit(*document, edit::Alias{"tensor", "[0]", "u"});
  apply_edit(*document, edit::Rename{"tensor", "z"});
  EXPECT_EQ(std::pair(handle.name(), handle.index()), std::pair(std::string("z"), size_t{1}));
  apply_edit(*document, edit::Fill{"u", "", "9"});
  EXPECT_EQ(std::get<3>(contents_of(*document)[1]).front(), 9);
  apply_edit(*document, edit::Delete{{"z"}});
  EXPECT_FALSE(handle);
  document->travel_to(0);
  EXPECT_EQ(handle.name(), "tensor");
  EXPECT_FALSE(document->is_modified());
}

TEST(Edits, UndoingWhatWasSavedCannotBeReplayed) {
  const std::shared_ptr<Document> document = generated_document();
  apply_edit(*document, edit::Fill{"tensor", "", "1"});
  document->mark_saved(document->milestone(), "saved.npy", {});
  apply_edit(*document, edit::Fill{"tensor", "", "2"});
  EXPECT_EQ(document->unsaved_edits().value().size(), 1);
  document->travel_to(0);
  apply_edit(*document, edit::Fill{"tensor", "[0]", "3"});
  EXPECT_FALSE(document->unsaved_edits());
}

TEST(Activities, DecideWhatATensorIsSetAgainst) {
  TensorCache cache(Device::cpu);
  TaskQueue queue(1, [] {});
  Comparison comparison(cache, queue);
  QuantPreview quantizing;
  quantizing.scheme = QuantScheme::named("f16");
  const TensorHandle a{generated_document(), 0};
  const TensorHandle b{generated_document(), 0};
  comparison.set_documents(a.document, b.document);
  const auto against = [&](Activity activity) { return counterpart_for(activity, a, comparison, quantizing, nullptr); };
  EXPECT_FALSE(against(Activity::looking));
  EXPECT_FALSE(against(Activity::following_steps));
  EXPECT_EQ(against(Activity::quantizing).value().label_difference, "Error");
  EXPECT_EQ(against(Activity::comparing).value().tensor, b.state().whole);
  apply_edit(*b.document, edit::Rename{"^", "other."});
  EXPECT_FALSE(against(Activity::comparing));
}

}  // namespace
}  // namespace tensorloupe
