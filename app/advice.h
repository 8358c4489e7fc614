#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ui/gl/route.h"

namespace tensorloupe::app {

// What might get this machine a better route, or a window at all. `renderer` is empty if no window opens.
std::vector<std::string> route_advice(const ui::Route& route, const std::optional<std::string>& renderer);

}  // namespace tensorloupe::app
