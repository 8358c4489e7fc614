#include "core/link/protocol.h"

#include <algorithm>
#include <bit>
#include <set>

#include "core/base/text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tensorloupe::link {
namespace {

constexpr std::array<std::string_view, 3> kStates{"shown", "watched", "ended"};

const Json& list_field(const Json& object, const char* key) {
  static const Json none = Json::array();
  const Json& list = object.contains(key) ? field(object, key) : none;
  if (!list.is_array()) fail("\"{}\" must be a list", key);
  return list;
}

std::vector<std::string> names_field(const Json& object, const char* key) {
  std::vector<std::string> names;
  for (const Json& name : list_field(object, key)) {
    if (!name.is_string()) fail("\"{}\" must be a list of names", key);
    names.push_back(name.get<std::string>());
  }
  return names;
}

Listed read_listed(const Json& entry, std::set<std::string>& taken) {
  Listed listed{string_field(entry, "name"), parse_dtype(string_field(entry, "dtype")), counts_field(entry, "shape")};
  if (!taken.insert(listed.name).second) fail("two tensors are named {}", in_quotes(listed.name));
  if (is_block_type(listed.dtype)) fail("{} cannot be sent", dtype_name(listed.dtype));
  element_count(listed.shape);
  return listed;
}

Placed read_placed(const Json& entry, const std::vector<Segment>& segments, std::set<std::string>& taken) {
  const Listed listed = read_listed(entry, taken);
  return in_context("tensor " + in_quotes(listed.name), [&] {
    Placed placed{listed.name, listed.dtype, Layout{listed.shape, {}, 0},
                  static_cast<size_t>(count_field(entry, "segment")), count_field(entry, "offset")};
    for (const Json& stride : list_field(entry, "strides")) {
      if (!stride.is_number_integer()) fail("strides must be whole numbers");
      placed.layout.strides.push_back(stride.get<int64_t>());
    }
    placed.layout.offset = -reach_of(placed.layout).first;
    const int64_t bytes = checked_reach(placed.dtype, placed.layout);
    if (placed.segment >= segments.size()) fail("there is no segment {}", placed.segment);
    if (bytes > segments[placed.segment].bytes - placed.offset) fail("it ends beyond its segment");
    return placed;
  });
}

std::vector<Segment> read_segments(const Message& message) {
  std::vector<Segment> segments;
  size_t files = 0;
  for (const Json& entry : list_field(message.body, "segments")) {
    Segment& segment = segments.emplace_back(count_field(entry, "bytes"));
    if (entry.contains("gpu_handle")) {
      segment.gpu_handle = string_field(entry, "gpu_handle");
    } else if (files < message.files.size()) {
      segment.file = message.files[files++];
    } else {
      fail("a segment has neither a file nor a GPU handle");
    }
  }
  return segments;
}

Json entry_for(const std::string& name, DType dtype, const Shape& shape) {
  return {{"name", name}, {"dtype", dtype_name(dtype)}, {"shape", shape}};
}

}  // namespace

int64_t checked_reach(DType dtype, const Layout& layout) {
  const int64_t elements = reach_of(layout).length();
  // With strides of 0, a few bytes could stand for a tensor that takes days to draw.
  if (layout.count() > std::max(int64_t{1} << 32, elements))
    fail("shape {} repeats its elements too often", shape_text(layout.shape));
  return elements * element_size(dtype);
}

Message to_message(const Hello& hello) {
  return {{{"type", "hello"}, {"protocol", kProtocol}, {"program", hello.program}}};
}

Message to_message(const Welcome& welcome) {
  return {{{"type", "welcome"}, {"protocol", kProtocol}, {"gpu", welcome.gpu}}};
}

Message to_message(const Refusal& refusal) { return {{{"type", "refusal"}, {"reason", refusal.reason}}}; }

Message to_message(const Want& want) {
  return {{{"type", "want"}, {"source", want.source}, {"names", want.names}, {"rest_ms", want.rest_ms}}};
}

Message to_message(const Done& done) {
  return {{{"type", "done"}, {"source", done.source}, {"needs_host_memory", done.needs_host_memory}}};
}

Message to_message(const Update& update) {
  Message message{{{"type", "update"},
                   {"source", update.source},
                   {"state", kStates.at(static_cast<size_t>(update.state))},
                   {"step", update.step},
                   {"absent", update.absent}}};
  // As bits, since JSON has no NaN.
  for (const auto& [name, step, value] : update.samples)
    message.body["samples"].push_back({{"name", name}, {"step", step}, {"bits", std::bit_cast<uint64_t>(value)}});
  if (update.caption.is_trace) message.body["trace"] = true;
  if (update.caption.blow_up) message.body["blow_up"] = update.caption.blow_up->json();
  if (update.listing) {
    Json& listing = message.body["listing"] = Json::array();
    for (const Listed& listed : *update.listing) listing.push_back(entry_for(listed.name, listed.dtype, listed.shape));
  }
  for (const Placed& placed : update.tensors) {
    Json entry = entry_for(placed.name, placed.dtype, placed.layout.shape);
    entry.update({{"strides", placed.layout.strides}, {"segment", placed.segment}, {"offset", placed.offset}});
    message.body["tensors"].push_back(std::move(entry));
  }
  for (const Segment& segment : update.segments) {
    Json entry{{"bytes", segment.bytes}};
    if (segment.file) {
      message.files.push_back(segment.file);
    } else {
      entry["gpu_handle"] = segment.gpu_handle;
    }
    message.body["segments"].push_back(std::move(entry));
  }
  return message;
}

const std::string& type_of(const Message& message) { return string_field(message.body, "type"); }

Hello read_hello(const Message& message) {
  if (type_of(message) != "hello") fail("it began with {}, not hello", in_quotes(type_of(message)));
  if (const int64_t theirs = count_field(message.body, "protocol"); theirs != kProtocol) {
    fail("the program speaks protocol {} and the window {}; close the window, or update the older of the two", theirs,
         kProtocol);
  }
  return {string_field(message.body, "program")};
}

Welcome read_welcome(const Message& message) { return {string_field(message.body, "gpu")}; }

Refusal read_refusal(const Message& message) { return {string_field(message.body, "reason")}; }

Want read_want(const Message& message) {
  return {string_field(message.body, "source"), names_field(message.body, "names"),
          message.body.contains("rest_ms") ? std::min<int64_t>(count_field(message.body, "rest_ms"), 60'000) : 0};
}

Done read_done(const Message& message) {
  return {string_field(message.body, "source"), message.body.value("needs_host_memory", Json()) == true};
}

Update read_update(const Message& message) {
  const Json& body = message.body;
  const auto* state = std::ranges::find(kStates, string_field(body, "state"));
  if (state == kStates.end()) fail("a source cannot be {}", in_quotes(string_field(body, "state")));
  Update update{.source = string_field(body, "source"),
                .state = static_cast<SourceState>(state - kStates.begin()),
                .step = count_field(body, "step"),
                .absent = names_field(body, "absent"),
                .segments = read_segments(message)};
  for (const Json& sample : list_field(body, "samples")) {
    if (!field(sample, "bits").is_number_unsigned()) fail("a sample's bits must be a whole number");
    update.samples.push_back({string_field(sample, "name"), count_field(sample, "step"),
                              std::bit_cast<double>(field(sample, "bits").get<uint64_t>())});
  }
  update.caption.is_trace = body.value("trace", Json()) == true;
  if (body.contains("blow_up")) update.caption.blow_up = BlowUp::from(field(body, "blow_up"));
  std::set<std::string> taken;
  for (const Json& entry : list_field(body, "tensors"))
    update.tensors.push_back(read_placed(entry, update.segments, taken));
  if (body.contains("listing")) {
    taken.clear();
    update.listing.emplace();
    for (const Json& entry : list_field(body, "listing")) update.listing->push_back(read_listed(entry, taken));
  }
  return update;
}

}  // namespace tensorloupe::link
