#pragma once

#include <stdexcept>

namespace tensorloupe {

// A failure whose message is written for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Callers may free caches or choose another device, then try again.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace tensorloupe
