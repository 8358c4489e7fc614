#include <functional>

#include "core/base/text.h"
#include "core/formats/tcnn/layers.h"
#include "core/formats/tcnn/settings.h"

namespace tensorloupe::tcnn {
namespace {

constexpr int64_t kMostGuessedInputs = 256;

// One thing that a config can mean.
struct Meaning {
  std::function<Network(int64_t input_dims, int64_t output_dims)> build;
  std::string assumption;
};

// The likeliest first.
std::vector<Meaning> meanings_of(const Json& config) {
  const Json& encoding = section(config, "encoding");
  const auto with_mlp = [&](const Json& input, bool old) {
    return [input, mlp = Mlp(section(config, "network"), old)](int64_t inputs, int64_t outputs) {
      return plain_network(input, mlp, inputs, outputs);
    };
  };
  std::vector<Meaning> meanings{{with_mlp(encoding, false), ""}};
  if (!config.contains("encoding")) {
    meanings.push_back({with_mlp({{"otype", "Identity"}}, false), "the network takes its inputs without an encoding"});
  }
  if (!config.contains("network")) {
    const auto alone = [&encoding](int64_t inputs, int64_t /*outputs*/) {
      Network network;
      add_grids(network, "", InputEncoding::of(encoding, inputs));
      return network;
    };
    meanings.insert(meanings.begin(), {alone, ""});
  }
  meanings.push_back({with_mlp(encoding, true), kOldAlignmentNote});
  return meanings;
}

struct Attempt {
  int64_t input_dims;
  Network network;
};

// With the dims as given, or each number of inputs that the encoding allows.
std::vector<Attempt> attempts(const Meaning& meaning, Dims dims) {
  std::vector<Attempt> built;
  std::optional<std::string> first_fault;
  for (int64_t inputs = dims.input.value_or(1); inputs <= dims.input.value_or(kMostGuessedInputs); ++inputs) {
    try {
      built.push_back({inputs, meaning.build(inputs, dims.output.value_or(1))});
    } catch (const Error& error) {
      // Three suits every encoding but one, so its fault is the config's own.
      if (!first_fault || inputs == 3) first_fault = error.what();
    }
  }
  if (built.empty()) throw Error(first_fault.value_or(""));
  return built;
}

}  // namespace

Network fit_network(const Json& config, Dims dims, int64_t count) {
  if (!config.contains("network") && !config.contains("encoding")) fail(R"(the config has no "network" or "encoding")");
  for (const std::optional<int64_t>& given : {dims.input, dims.output}) {
    if (given && (*given < 1 || *given > kMostDims)) fail("dims must be from 1 to {}, not {}", kMostDims, *given);
  }
  const std::vector<Meaning> meanings = meanings_of(config);
  for (const Meaning& meaning : meanings) {
    std::vector<Attempt> fitting = attempts(meaning, dims);
    std::erase_if(fitting, [&](const Attempt& attempt) { return attempt.network.parameter_count() != count; });
    if (fitting.empty()) continue;
    Network network = fitting.front().network;
    const int64_t least = fitting.front().input_dims;
    const int64_t most = fitting.back().input_dims;
    if (fitting.back().network.parts != network.parts)
      fail("the config fits in different ways with {} and {} input dims; say which", least, most);
    if (!meaning.assumption.empty()) network.assumptions.push_back(meaning.assumption);
    if (!dims.output) network.assumptions.emplace_back("assumed at most 16 output dims");
    if (!dims.input)
      network.assumptions.push_back(fmt("it fits {}{} input dims", least, most > least ? fmt(" to {}", most) : ""));
    return network;
  }
  const std::vector<Attempt> tried = attempts(meanings.front(), dims);
  const Attempt& nearest = *std::ranges::min_element(
      tried, {}, [&](const Attempt& attempt) { return std::abs(attempt.network.parameter_count() - count); });
  fail_to_fit(nearest.network,
              fmt("with {} input dims{} and {} output dims, ", nearest.input_dims, dims.input ? "" : " (the nearest)",
                  dims.output ? std::to_string(*dims.output) : "at most 16"),
              count);
}

}  // namespace tensorloupe::tcnn
