#pragma once
// What a program and a window tell each other; docs/live.md has the order. Reading a message checks all of it.

#include <string>
#include <vector>

#include "core/link/blow_up.h"
#include "core/link/connection.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::link {

inline constexpr int kProtocol = 1;

struct Hello {
  std::string program;
};

struct Welcome {
  std::string gpu;  // The UUID of the one that the window computes on, if any.
};

// The window's last words, after a message that it could not take.
struct Refusal {
  std::string reason;
};

struct Listed {
  bool operator==(const Listed&) const = default;

  std::string name;
  DType dtype = DType::f32;
  Shape shape;
};

// Memory that holds copies of tensors: a file in RAM, or else an allocation on the GPU.
struct Segment {
  int64_t bytes = 0;
  SharedDescriptor file;
  std::string gpu_handle;
};

struct Placed {
  std::string name;
  DType dtype = DType::f32;
  Layout layout;  // Within its own bytes, which are all that it reaches.
  size_t segment = 0;
  int64_t offset = 0;
};

enum class SourceState : uint8_t { shown, watched, ended };

// A scalar's value at one step. Updates are skipped, but these all arrive.
struct Sample {
  std::string name;
  int64_t step = 0;
  double value = 0;
};

// What a shown source is, besides its tensors.
struct Caption {
  bool is_trace = false;
  std::optional<BlowUp> blow_up;
};

// News of one source: a dict or module under one title. A shown source's tensors are all that it has.
struct Update {
  std::string source;
  SourceState state = SourceState::shown;
  int64_t step = 0;
  std::optional<std::vector<Listed>> listing;  // When it is new.
  std::vector<Placed> tensors;
  std::vector<std::string> absent;  // Asked for, but without a value at this step.
  std::vector<Segment> segments;
  std::vector<Sample> samples;
  Caption caption;
};

// Asks for one update, in place of any that was asked for before.
struct Want {
  std::string source;
  std::vector<std::string> names;
  int64_t rest_ms = 0;  // To be left before it.
};

// The segments of an update are the program's again.
struct Done {
  std::string source;
  bool needs_host_memory = false;  // The window could not open a GPU handle, and wants the update again.
};

Message to_message(const Hello& hello);
Message to_message(const Welcome& welcome);
Message to_message(const Refusal& refusal);
Message to_message(const Update& update);
Message to_message(const Want& want);
Message to_message(const Done& done);

// "hello", "welcome" and so on.
const std::string& type_of(const Message& message);
Hello read_hello(const Message& message);
Welcome read_welcome(const Message& message);
Refusal read_refusal(const Message& message);
Update read_update(const Message& message);
Want read_want(const Message& message);
Done read_done(const Message& message);

// For a tensor that is about to be sent, or has come. Gives the bytes that it reaches.
int64_t checked_reach(DType dtype, const Layout& layout);

}  // namespace tensorloupe::link
