#pragma once

#include "core/formats/json/fields.h"
#include "core/memory/choices.h"

// What the memory panel is set to, as lessons and workspaces keep it.
namespace tensorloupe {

// Keys that are missing change nothing, and those of other things are passed over.
DiagramChoices changed_choices(DiagramChoices choices, const Json& changes);

enum class Written : uint8_t { all, for_topic };
Json choices_json(const DiagramChoices& choices, Written written);

}  // namespace tensorloupe
