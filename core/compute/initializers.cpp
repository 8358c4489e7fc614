#include "core/compute/initializers.h"

#include <array>
#include <cmath>

#include "core/base/names.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/compute/streaming.h"
#include "core/compute/walk.h"

namespace tensorloupe {
namespace {

using enum FillRule::Form;

// The gains are computed in f32, in this order, to match tiny-cuda-nn to the bit.
constexpr auto kInitializers = std::to_array<InitializerInfo>({
    {Init::uniform, "uniform", "uniform from low to high, times scale", uniform, nullptr},
    {Init::xavier, "xavier", "uniform within ± scale · √(6 / (fan-in + fan-out))", symmetric,
     [](float in, float out) { return std::sqrt(6 / (in + out)); }},
    {Init::fa_forward, "fa_forward", "uniform within ± scale · √(1 / fan-in)", symmetric,
     [](float in, float) { return std::sqrt(1 / in); }},
    {Init::fa_backward, "fa_backward", "uniform within ± scale · √(1 / fan-out)", symmetric,
     [](float, float out) { return std::sqrt(1 / out); }},
    {Init::siren, "siren", "uniform within ± scale · √(6 / fan-in)", symmetric,
     [](float in, float) { return std::sqrt(6 / in); }},
    {Init::siren_first, "siren_first", "uniform within ± scale · 30 / fan-in", symmetric,
     [](float in, float) { return 30 / in; }},
    {Init::normal, "normal", "normal, with deviation scale", normal, nullptr},
    {Init::kaiming, "kaiming", "normal, with deviation scale · √(2 / fan-in)", normal,
     [](float in, float) { return std::sqrt(2 / in); }},
    {Init::constant, "constant", "scale in every element", constant, nullptr},
    {Init::diagonal, "diagonal", "scale on the diagonal, 0 elsewhere", diagonal, nullptr},
    {Init::arange, "arange", "0, 1, 2… in index order, times scale", arange, nullptr},
});

// Rows are outputs and columns inputs; further axes are a receptive field. A vector is one row.
float shape_gain(const InitializerInfo& kind, const Shape& shape) {
  const int64_t count = element_count(shape);
  if (kind.gain == nullptr || count == 0) return 1;
  const auto [fan_in, fan_out] = fans_of(shape);
  return kind.gain(static_cast<float>(fan_in), static_cast<float>(fan_out));
}

}  // namespace

Fans fans_of(const Shape& shape) {
  const int64_t count = element_count(shape);
  return shape.size() < 2 ? Fans{count, 1} : Fans{count / shape[0], count / shape[1]};
}

std::span<const InitializerInfo> all_initializers() { return kInitializers; }

const InitializerInfo& info(Init kind) { return *std::ranges::find(kInitializers, kind, &InitializerInfo::kind); }

Initializer initializer_named(std::string_view name) { return {row_named(kInitializers, name, "initializer").kind}; }

bool is_random(Init kind) {
  return info(kind).form == uniform || info(kind).form == symmetric || info(kind).form == normal;
}

FillRule plan_fill(const Initializer& initializer, DType dtype, const Shape& shape, Pcg32& generator) {
  FillRule rule{info(initializer.kind).form, info(dtype).encoding, generator};
  rule.constant = initializer.scale;
  rule.gain = static_cast<float>(initializer.scale) * shape_gain(info(initializer.kind), shape);
  if (rule.form == uniform) {
    if (initializer.low > initializer.high) fail("low ({}) is above high ({})", initializer.low, initializer.high);
    rule.low = static_cast<float>(initializer.low * initializer.scale);
    rule.gain = static_cast<float>(initializer.high * initializer.scale) - rule.low;
  }
  if (is_random(initializer.kind) && !std::isfinite(2 * rule.gain)) {
    fail("{} draws in f32, and this scale or range is beyond it", info(initializer.kind).name);
  }
  if (rule.form == arange && !std::isfinite(rule.constant)) fail("arange needs a finite scale");
  if (rule.form == diagonal) {
    if (shape.size() != 2) fail("diagonal needs a matrix, not shape {}", shape_text(shape));
    rule.columns = shape[1];
  }
  generator.advance(static_cast<uint64_t>(element_count(shape) * rule.draws_per_element()));
  return rule;
}

void fill(const Tensor& tensor, const FillRule& rule) {
  fill_box(tensor, Index(tensor.layout.shape.size()), tensor.layout.shape, rule);
}

void fill_box(const Tensor& box, const Index& origin, const Shape& whole, FillRule rule) {
  check_writable(box);
  wait_for_stream(box.storage);
  if (box.layout.count() == 0) return;
  const int64_t drawn_before = dense_like({whole, box.layout.strides}).offset_of(origin);
  rule.start.advance(static_cast<uint64_t>(drawn_before * rule.draws_per_element()));
  const Layout places = Slab{origin, box.layout.shape}.within(Layout::dense(whole));
  backend_for(box.device()).fill(box, IndexedWalk(box.layout, places), rule);
}

void initialize(const Tensor& tensor, const Initializer& initializer, Pcg32& generator) {
  check_tensor(tensor);
  Pcg32 advanced = generator;
  fill(tensor, plan_fill(initializer, tensor.dtype, tensor.layout.shape, advanced));
  generator = advanced;
}

void initialize(const Tensor& tensor, const Initializer& initializer) {
  if (is_random(initializer.kind)) fail("{} needs a generator", info(initializer.kind).name);
  Pcg32 unused(0);
  initialize(tensor, initializer, unused);
}

}  // namespace tensorloupe
