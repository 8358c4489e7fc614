#include "app/step_reports.h"

namespace tensorloupe::app {

Json step_json(const Step& step) {
  Json tensors = Json::array();
  for (const StepValues& values : step.tensors) {
    tensors.push_back({{"name", values.name},
                       {"rms", values.rms},
                       {"peak", values.peak},
                       {"nonfinite", values.nonfinite},
                       {"change", values.change ? Json(*values.change) : Json()},
                       {"moved", values.change ? Json(values.moved) : Json()}});
  }
  Json entry{{"path", step.path.string()}, {"tensors", tensors}};
  if (!step.problem.empty()) entry["problem"] = step.problem;
  return entry;
}

}  // namespace tensorloupe::app
