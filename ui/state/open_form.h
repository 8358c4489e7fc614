#pragma once

#include "ui/state/session.h"

namespace tensorloupe::ui {

inline constexpr const char* kModelHint =
    "With no name, this folder opens as one model. OWNER/MODEL opens one from the Hugging Face cache, and "
    "hf://OWNER/MODEL or a URL one from a server.";

enum class Opens : uint8_t { file, folder, model };
std::unique_ptr<Dialog> make_open_dialog(Session& session, const char* title, const char* hint, Opens what,
                                         std::function<void(const std::filesystem::path&)> open);

}  // namespace tensorloupe::ui
