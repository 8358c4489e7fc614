#include "app/advice.h"
#include "app/commands/commands.h"
#include "app/console.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/formats/json/fields.h"
#include "ui/gl/route.h"
#include "ui/gl/window.h"

namespace tensorloupe::app {
namespace {

struct DoctorArguments : DeviceOptions, ReportOptions {
  void declare(Command& command) {
    declare_route(command);
    declare_device(command);
    declare_json(command);
  }
};

void run_doctor(const DoctorArguments& arguments) {
  std::optional<ui::Window> window;
  std::string display;
  try {
    display = window.emplace(false).renderer();
  } catch (const ui::NoDisplay& reason) {
    display = reason.what();
  }
  const ui::Route route = ui::choose_route(arguments.requested_route(), window ? display : "");
  const CudaStatus& cuda = cuda_status();
  const std::vector<std::string> advice = route_advice(route, window ? std::optional(display) : std::nullopt);
  if (arguments.json) {
    print(dump_json({{"route", route.name()},
                     {"reason", route.reason},
                     {"advice", advice},
                     {"gpu", cuda.available ? Json(cuda.detail) : Json()},
                     {"opengl", window ? Json(display) : Json()}}) +
          "\n");
  } else {
    print(
        fmt("Route:   {}\nWhy:     {}\nCUDA:    {}\nOpenGL:  {}\n", route.name(), route.reason, cuda.detail, display));
    for (const std::string& line : advice) print(fmt("Advice:  {}\n", line));
  }
}

}  // namespace

Command doctor_command() {
  return command_of(
      {"doctor", "Say which route a window would take here, and why", {{"Find out why the GPU is not used", ""}}},
      run_doctor);
}

}  // namespace tensorloupe::app
