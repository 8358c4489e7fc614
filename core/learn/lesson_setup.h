#pragma once

#include <initializer_list>

#include "core/formats/json/fields.h"
#include "core/learn/lesson.h"

namespace tensorloupe {

inline constexpr const char* kLessonVersionKey = "tensorloupe_lesson";
inline constexpr int64_t kLessonVersion = 2;
inline constexpr int64_t kLargestLesson = int64_t{64} << 20;
// Every setup of a lesson stays in memory.
inline constexpr int64_t kMostLessonElements = int64_t{1} << 18;

std::string lesson_file_text(const std::filesystem::path& path);

// `setup` with the changes of a "show" or "then" object.
Setup changed_setup(Setup setup, const Json& changes, TensorCache& cache);

// A misspelt key would otherwise do nothing, in silence.
void check_keys(const Json& object, std::initializer_list<std::string_view> known);

bool flag_field(const Json& object, const char* key);
std::vector<int64_t> integers_field(const Json& object, const char* key);
// A string, or a number as it would be written.
std::string scalar_text(const Json& value);

}  // namespace tensorloupe
