// The Sender, for ctypes. Only the Python package calls this, so it may change with any release.

#include <algorithm>

#include "core/base/text.h"
#include "core/link/recording.h"
#include "core/link/sender.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

namespace tensorloupe::link {
namespace {

// A name as PyTorch and NumPy have it, or DLPack's code and bits.
DType dtype_of(const Json& type) {
  if (type.is_string()) {
    const auto found = std::ranges::find(all_dtypes(), type.get<std::string>(), &DTypeInfo::long_name);
    if (found != all_dtypes().end()) return found->dtype;
  } else if (const std::optional<DType> dtype = dtype_with_code(type.at(0), type.at(1)); dtype && type.at(1) >= 8) {
    return *dtype;
  }
  fail("type {} cannot be shown", dump_json(type));
}

std::vector<Original> originals_in(const Json& request) {
  std::vector<Original> originals;
  for (const Json& tensor : request.at("tensors")) {
    const std::string name = tensor.at("name");
    in_context("tensor " + in_quotes(name), [&] {
      Layout layout = Layout::dense(tensor.at("shape").get<Shape>());
      if (!tensor.at("strides").is_null()) layout.strides = tensor.at("strides").get<Shape>();
      // NOLINTBEGIN(performance-no-int-to-ptr)
      originals.push_back({name, dtype_of(tensor.at("dtype")), std::move(layout),
                           reinterpret_cast<const std::byte*>(tensor.at("address").get<uintptr_t>()),
                           tensor.at("gpu").is_null() ? std::nullopt : std::optional(tensor.at("gpu").get<int>()),
                           reinterpret_cast<CudaStream>(tensor.at("stream").get<uintptr_t>()),
                           tensor.at("is_own_stream")});
      // NOLINTEND(performance-no-int-to-ptr)
    });
  }
  return originals;
}

Json perform(const Json& request) {
  Sender& sender = Sender::instance();
  const std::string action = request.at("do");
  if (action == "has_window") return sender.has_window();
  if (action == "page_address") return sender.page_address();
  if (action == "finish") {
    sender.finish();
    return nullptr;
  }
  if (action == "configure") {
    sender.configure(request.at("program").get<std::string>(), request.at("window").get<std::string>());
    return nullptr;
  }
  const std::string source = request.at("source");
  if (action == "show") {
    const Json step = request.value("step", Json());
    sender.show(source, originals_in(request), step.is_null() ? std::nullopt : std::optional(step.get<int64_t>()),
                {request.value("trace", false),
                 request.contains("blow_up") ? std::optional(BlowUp::from(request.at("blow_up"))) : std::nullopt});
  }
  if (action == "summon") sender.summon_window(source);
  if (action == "offer") sender.offer(source, originals_in(request), request.at("absent"));
  if (action == "end") sender.end_watch(source);
  if (action == "watch") {
    std::vector<Listed> listing;
    for (const Original& tensor : originals_in(request))
      listing.push_back({tensor.name, tensor.dtype, tensor.layout.shape});
    sender.watch(source, std::move(listing));
  }
  return nullptr;
}

// Good until this thread's next call.
const char* answer(const Json& value) {
  thread_local std::string text;
  text = dump_json(value);
  return text.c_str();
}

}  // namespace

// Both take and give JSON.
extern "C" const char* tensorloupe_call(const char* request) {
  try {
    return answer({{"result", perform(Json::parse(request))}});
  } catch (const std::exception& error) {
    return answer({{"error", error.what()}});
  }
}

// `gpu` is negative for the host. Returns what went wrong, or null.
extern "C" const char* tensorloupe_record(const recording::Call* call, const recording::Entry* entries, size_t count,
                                          int gpu, CudaStream stream) {
  static_assert(sizeof(recording::Entry) == 4 * sizeof(int64_t) && sizeof(recording::Call) == 6 * sizeof(int64_t));
  try {
    if (gpu < 0) {
      recording::record_on_host(*call, {entries, count});
    } else {
      on_gpu(gpu, [&] { recording::record_on_gpu(*call, {entries, count}, stream); });
    }
    return nullptr;
  } catch (const std::exception& error) {
    return answer(error.what());
  }
}

// Null, as it mostly is, if the window wants nothing now.
extern "C" const char* tensorloupe_step(const char* source) {
  try {
    const std::vector<std::string> wanted = Sender::instance().step(source);
    return wanted.empty() ? nullptr : answer(wanted);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace tensorloupe::link
