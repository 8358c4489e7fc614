#include "core/document/samples.h"

#include <array>
#include <cmath>
#include <numbers>

#include "core/compute/memory.h"
#include "core/store/edits.h"

namespace tensorloupe {
namespace {

using std::numbers::pi;

// `formula` takes the last three indices of the shape.
LazyTensor from_formula(const Shape& shape, double (*formula)(double slice, double row, double column)) {
  const int64_t columns = shape.back();
  const int64_t rows = shape[shape.size() - 2];
  const ByteSource source = [=]() -> ByteReader {
    return [=, next = int64_t{0}](std::span<std::byte> out) mutable {
      for (size_t at = 0; at < out.size(); at += sizeof(float), ++next) {
        const int64_t line = next / columns;
        const int64_t slice = line / rows;
        const double value =
            formula(static_cast<double>(slice), static_cast<double>(line % rows), static_cast<double>(next % columns));
        Element::nearest(DType::f32, value).store(&out[at]);
      }
    };
  };
  return {LazyStorage::read(element_count(shape) * 4, source, "sample"), DType::f32, Layout::dense(shape)};
}

TensorFile sample_of(std::string name, LazyTensor tensor) { return {"sample", {{std::move(name), std::move(tensor)}}}; }

TensorFile position_code() {
  return sample_of("position_code", from_formula({256, 384}, [](double, double position, double channel) {
                     const double angle = position / std::pow(400.0, std::fmod(channel, 192) / 192);
                     return channel < 192 ? std::sin(angle) : std::cos(angle);
                   }));
}

TensorFile gabor_filters() {
  return sample_of("gabor.weight", from_formula({6, 8, 21, 21}, [](double filter, double row, double column) {
                     const double angle = std::fmod(filter, 8) * pi / 8;
                     const double wavelength = 4 * std::pow(1.35, std::floor(filter / 8));
                     const double x = column - 10;
                     const double y = row - 10;
                     return std::exp(-(x * x + y * y) / 50) *
                            std::sin(2 * pi * (x * std::cos(angle) + y * std::sin(angle)) / wavelength);
                   }));
}

TensorFile attention_heads() {
  return sample_of("attention.scores", from_formula({8, 96, 96}, [](double head, double query, double key) {
                     const double distance = query - key;
                     if (distance < 0) return 0.0;
                     const double rhythm = 0.5 + 0.5 * std::cos(2 * pi * distance / (3 + 3 * head));
                     return std::exp(-distance / (24 + 12 * head)) * rhythm + (key == 0 ? 0.4 : 0);
                   }));
}

TensorFile haystack() {
  const Shape shape{4096, 4096};
  Pcg32 generator(7);
  Initializer noise = initializer_named("normal");
  noise.scale = 0.02;
  LazyTensor tensor = new_tensor(DType::bf16, shape, Order::row_major, noise, generator);
  noise.scale = 0.05;
  tensor = reinitialized(tensor, parse_view("[:, 1310:1318]", shape), noise, generator);
  noise.scale = 0;
  tensor = reinitialized(tensor, parse_view("[3000:3128]", shape), noise, generator);
  for (const auto& [index, value] :
       {std::pair(Index{1234, 2871}, kNaN), {{2500, 600}, kInfinity}, {{700, 1900}, 9.0}}) {
    tensor = with_element(tensor, View(shape), index, Element::nearest(DType::bf16, value));
  }
  return sample_of("haystack", tensor);
}

constexpr auto kSamples = std::to_array<Sample>({
    {"Position code", "A transformer's sines and cosines", position_code},
    {"Gabor filters", "Convolution kernels, tiled", gabor_filters},
    {"Attention heads", "Three axes to scrub through", attention_heads},
    {"Haystack", "One NaN in 16 million values", haystack},
});

}  // namespace

std::span<const Sample> all_samples() { return kSamples; }

}  // namespace tensorloupe
