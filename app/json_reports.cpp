#include "app/json_reports.h"

#include "app/console.h"
#include "core/compute/codecs.h"
#include "core/derive/spectrum.h"

namespace tensorloupe::app {

Json not_decoded_json(std::span<const Undecoded> weights) {
  Json list = Json::array();
  for (const Undecoded& weight : weights)
    list.push_back({{"name", weight.name}, {"scheme", weight.scheme}, {"reason", weight.reason}});
  return list;
}

Json caveats_json(std::span<const TensorFile* const> files) {
  Json caveats = Json::object();
  for (const TensorFile* file : files) {
    for (const std::string& note : file->notes)
      caveats["notes"].push_back(files.size() > 1 ? file->source.string() + ": " + note : note);
    if (file->opened_with.decode.value_or(Decode::no) == Decode::no) continue;
    Json& list = caveats.emplace("not_decoded", Json::array()).first.value();
    for (Json& entry : not_decoded_json(file->not_decoded)) {
      if (files.size() > 1) entry["file"] = file->source.string();
      list.push_back(std::move(entry));
    }
  }
  return caveats;
}

void print_json(Json report, const std::vector<const TensorFile*>& files) {
  report.update(caveats_json(files));
  print(dump_json(report) + "\n");
}

Json exact_number(Element element) {
  switch (info(element.dtype).encoding.kind) {
    case Kind::signed_integer:
      return value_of<int64_t>(element);
    case Kind::unsigned_integer:
    case Kind::boolean:
      return element.bits;
    default:
      return element.value();
  }
}

Json step_json(const Step& step) {
  Json tensors = Json::array();
  for (const StepValues& values : step.tensors) {
    tensors.push_back({{"name", values.name},
                       {"rms", values.rms},
                       {"peak", values.peak},
                       {"nonfinite", values.nonfinite},
                       {"change", values.change ? Json(*values.change) : Json()},
                       {"moved", values.change ? Json(values.moved) : Json()},
                       {"collapsed", values.collapsed}});
    for (size_t i = 0; i < values.spectral.size(); ++i)
      tensors.back()[all_spectrum_figures()[i].key] = values.spectral[i] ? Json(*values.spectral[i]) : Json();
  }
  Json entry{{"path", step.path.string()}, {"tensors", tensors}, {"not_decoded", not_decoded_json(step.not_decoded)}};
  if (step.skipped_tensors > 0) entry["skipped_tensors"] = step.skipped_tensors;
  if (!step.problem.empty()) entry["problem"] = step.problem;
  return entry;
}

}  // namespace tensorloupe::app
