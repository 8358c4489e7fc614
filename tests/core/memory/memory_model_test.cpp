#include "core/diagram/diagram.h"
#include "core/memory/bit_fields.h"
#include "core/store/edits.h"
#include "core/store/tensor_cache.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

using Model = std::shared_ptr<const MemoryModel>;

LaidOutTensor counting(const Shape& shape, DType dtype = DType::f32) {
  Pcg32 unused(0);
  return LaidOutTensor::of(new_tensor(dtype, shape, Order::row_major, Init::arange, unused));
}

Model model_of(LaidOutTensor laid_out, std::string_view view = "") {
  laid_out.view = parse_view(view, laid_out.whole.layout.shape);
  return std::make_shared<const MemoryModel>(laid_out);
}

std::string roles_of(const MemoryModel& model) {
  std::string roles;
  for (int64_t slot = 0; slot < model.slots(); ++slot) roles += "vs.n#"[static_cast<int>(model.role_of(slot))];
  return roles;
}

TEST(MemoryModel, TellsTheKindsOfSlotApart) {
  EXPECT_EQ(roles_of(*model_of(with_pitch(counting({2, 3}), 4), "[:, 1:]")), ".vv#.vv#");
  EXPECT_EQ(roles_of(*model_of(restrided(counting({6}), {{3, 2}, {1, 1}, 1}))), ".vssv.");
  EXPECT_EQ(roles_of(*model_of(with_scheme(counting({3, 2}), Scheme::tiled, {2, 2}))), "vvvvvv##");
  EXPECT_EQ(roles_of(MemoryModel(restrided(counting({5}), {{2}, {1}, 0}), {{"other", {12, 20}}})), "vv.nn");
}

class Models : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Models);

TEST_P(Models, EveryLayoutAndViewKeepsEachValueAtItsIndex) {
  Random random(5);
  TensorCache cache(device());
  const auto value_at = [&](const MemoryModel& model, int64_t slot) {
    return read_elements(cache.open(model.buffer(), TensorCache::Use::whole), std::array{model.offset_of(slot).value()})
        .front()
        .value();
  };
  for (int trial = 0; trial < 80; ++trial) {
    const Shape shape{random.between(1, 3), random.between(1, 3), random.between(1, 5), random.between(1, 5)};
    LaidOutTensor laid_out = counting(shape);
    laid_out.view = random.view(shape);
    if (trial % 3 == 0) laid_out.view.reshape({-1});
    Model before = std::make_shared<const MemoryModel>(laid_out);
    for (int change = 0; change < 2; ++change) {
      laid_out = with_scheme(laid_out, static_cast<Scheme>(random.between(0, 7)), {2, 3});
      const Model model = std::make_shared<const MemoryModel>(laid_out);
      const std::optional<Transition> transition = Transition::between(before, model);
      for (int64_t i = 0; i < element_count(model->shape()); ++i) {
        const Index index = unravel(i, model->shape());
        const int64_t expected = ravel(laid_out.view.source_index(index), shape);
        ASSERT_EQ(model->whole_position(index), expected);
        ASSERT_EQ(value_at(*model, model->addressing().slot_of(index)), expected);
        ASSERT_TRUE(!transition || value_at(*transition->source(), transition->source_slot(index)) == expected);
      }
      before = model;
    }
  }
}

TEST(Transition, SaysWhetherBytesMoved) {
  const LaidOutTensor matrix = counting({3, 4});
  const auto change = [](const Model& before, const Model& after) {
    return Transition::between(before, after).value();
  };
  const Transition transpose = change(model_of(matrix), model_of(matrix, ".T"));
  EXPECT_EQ(transpose.moved_bytes(), 0);
  EXPECT_EQ(transpose.identity(false, {1, 2}), transpose.identity(true, {2, 1}));
  EXPECT_EQ(change(model_of(matrix), model_of(matrix, ".reshape(2, 6)")).moved_bytes(), 0);
  const Transition flatten = change(model_of(matrix, ".T"), model_of(matrix, ".T.reshape(12)"));
  EXPECT_EQ(flatten.moved_bytes(), 48);
  EXPECT_EQ(flatten.source_slot({1}), 4);
  EXPECT_EQ(change(model_of(matrix, ".T.reshape(12)"), model_of(matrix, ".T.reshape(12)[::2]")).moved_bytes(), 0);
  EXPECT_EQ(
      change(model_of(matrix, "[1:]"), model_of(made_contiguous(model_of(matrix, "[1:]")->laid_out()))).moved_bytes(),
      32);
  const LazyTensor edited = with_element(matrix.whole, matrix.view, {0, 0}, Element::nearest(DType::f32, 7));
  EXPECT_FALSE(Transition::between(model_of(matrix), model_of(LaidOutTensor::of(edited))));
}

TEST(BitFields, OfEveryFloatTypeMultiplyOutToItsValue) {
  Random random(6);
  for (const DTypeInfo& type : all_dtypes()) {
    const Encoding& encoding = type.encoding;
    if (encoding.kind != Kind::floating) continue;
    for (int trial = 0; trial < 600; ++trial) {
      const Element element{type.dtype, (trial < 256 ? trial : random.bits()) & low_mask(encoding.bits)};
      const BitFields bits(element);
      std::string digits;
      for (const BitFields::Field& field : bits.fields) digits += field.digits();
      ASSERT_EQ(std::ssize(digits), encoding.bits) << type.name;
      ASSERT_EQ(std::stoull(digits, nullptr, 2), element.bits);
      if (!std::isfinite(element.value())) {
        ASSERT_TRUE(bits.formula.starts_with("This code is")) << bits.formula;
        continue;
      }
      // As "−2^3 × 1.25 = -10".
      const std::string& text = bits.formula;
      const size_t times = text.find("× ");
      const double factor = times == std::string::npos ? 1 : std::strtod(&text[times + 3], nullptr);
      const double product = std::ldexp(factor, std::stoi(text.substr(text.find('^') + 1)));
      ASSERT_EQ(text.starts_with("−") ? -product : product, element.value()) << type.name << " " << text;
      ASSERT_EQ(std::strtod(&text[text.find("= ") + 2], nullptr), element.value());
    }
  }
}

// Whatever the tensor and the room, drawing neither throws nor makes a shape of NaN.
TEST(Diagram, DrawsEveryTopicOfAnyTensorAtAnyMoment) {
  Random random(7);
  TensorCache cache(Device::cpu);
  const std::array<DType, 7> types{DType::f32,     DType::bf16, DType::i8,  DType::c128,
                                   DType::f4_e2m1, DType::u64,  DType::q4_k};
  for (int trial = 0; trial < 300; ++trial) {
    const DType dtype = types.at(trial % types.size());
    Shape shape = random.shape(4, trial % 2 == 0 ? 4 : 12);
    if (is_block_type(dtype) || trial % 11 == 0) shape = {random.between(1, 90), 256};
    LaidOutTensor laid_out = counting(shape, dtype);
    const Model before = std::make_shared<const MemoryModel>(laid_out);
    if (shape.size() > 2 && trial % 3 == 0) {
      laid_out = with_scheme(laid_out, static_cast<Scheme>(random.between(0, 7)));
    } else {
      laid_out.view = random.view(shape);
      if (trial % 4 == 0) laid_out.view.reshape({-1});
    }
    Scene scene{.model = std::make_shared<const MemoryModel>(laid_out),
                .choices = {static_cast<Topic>(trial % 4), static_cast<Tint>(random.between(0, 3)), true,
                            static_cast<WarpShape>(random.between(0, 2))},
                .axes = AxisChoice::usual(laid_out.view.shape()),
                .anchor = unravel(random.between(0, element_count(laid_out.view.shape()) - 1), laid_out.view.shape()),
                .progress = static_cast<float>(random.between(0, 3)) / 3};
    scene.selection = Selection{scene.anchor, scene.anchor};
    scene.transition = Transition::between(before, scene.model);
    const auto width = static_cast<float>(random.between(305, 1400));
    const auto height = static_cast<float>(random.between(175, 800));
    scene.readings =
        std::make_shared<const Readings>(cache, draw_diagram(scene, Ink::on_paper(), width, height).wishes());
    const Sheet sheet = draw_diagram(scene, Ink::on_paper(), width, height);
    ASSERT_GT(sheet.marks().size(), 5) << trial;
    const std::string svg = to_svg(sheet);
    for (const char* broken : {"=\"nan", "=\"-nan", "=\"inf", "width=\"-", "height=\"-"})
      ASSERT_EQ(svg.find(broken), std::string::npos) << trial << " " << broken;
    for (const Sheet::Target& target : sheet.targets) {
      if (target.pointee.index) check_index(*target.pointee.index, laid_out.view.shape());
    }
  }
}

}  // namespace
}  // namespace tensorloupe::test
