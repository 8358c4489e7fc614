#include "app/examples.h"

#include <array>

#include "core/base/text.h"

namespace tensorloupe::app {
namespace {

struct Example {
  std::string_view command;
  std::string_view purpose;
  std::string_view arguments;
};

// A test runs each of them.
constexpr auto kExamples = std::to_array<Example>({
    {"", "Look through a model", "model.safetensors"},
    {"", "Open on part of one tensor", "model.safetensors --tensor wpe.weight --view '[:64].T'"},
    {"", "Take a lesson", "--lesson coalescing"},
    {"list", "Names, types and shapes", "model.safetensors"},
    {"list", "One layer, for a script", "model.safetensors --tensor 'h.0.*' --json"},
    {"stats", "Every tensor", "model.safetensors"},
    {"stats", "One row", "model.safetensors --tensor wpe.weight --view '[0]'"},
    {"doctor", "Find out why the GPU is not used", ""},
    {"show", "Over SSH", "model.safetensors --tensor wpe.weight"},
    {"render", "A figure with axes and a colour bar", "model.safetensors --tensor wpe.weight -o wpe.png"},
    {"render", "The picture alone", "model.safetensors --tensor wpe.weight --bare --size 512x512 -o wpe.png"},
    {"convert", "Quantize the matrices", "model.safetensors --dtype q8_0 -o model.gguf"},
    {"convert", "A corner, for a spreadsheet", "model.safetensors --tensor wpe.weight --view '[:8, :8]' -o corner.csv"},
    {"new", "A layer's first weights", "--shape 64x32 --init xavier --seed 7 -o fresh.npy"},
    {"init", "Start one layer over", "model.safetensors --tensor 'h.0.*.weight' --init kaiming -o reset.safetensors"},
    {"check", "Exits with 1 if there is a NaN or an infinity", "model.safetensors"},
    {"diff", "What a conversion did", "model.safetensors model.gguf"},
    {"diff", "Allow for rounding", "model.safetensors model.gguf --atol 0.05"},
    {"quant", "A ggml type", "model.safetensors --as q4_0"},
    {"quant", "Integers, with a scale for every 128", "model.safetensors --as int4 --group 128"},
    {"repair", "Zero every NaN and infinity", "model.safetensors --replace-nonfinite 0 -o mended.safetensors"},
    {"timeline", "A folder with step_100.pt, step_200.pt and so on", "checkpoints"},
    {"watch", "Report the next whole save, or the one that is there", "checkpoints --saves 1"},
    {"layout", "What reading down a column costs", "--shape 32x32 --view .T"},
    {"layout", "A slide", "--shape 8x8 --layout morton --path -o morton.svg"},
    {"lessons", "List them", ""},
    {"lessons", "One lesson's answers", "coalescing"},
    {"completion", "For ~/.bashrc, write: source <(tensorloupe completion bash)", "bash"},
});

}  // namespace

std::string examples_for(std::string_view command) {
  std::string text = "\nEXAMPLES:\n";
  for (const Example& example : kExamples) {
    if (example.command != command) continue;
    text += fmt("  # {}\n  tensorloupe {}\n", example.purpose, trimmed(fmt("{} {}", command, example.arguments)));
  }
  return text;
}

}  // namespace tensorloupe::app
