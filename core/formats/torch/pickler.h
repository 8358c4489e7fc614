#pragma once

#include <string>

#include "core/formats/torch/pickle.h"

namespace tensorloupe::torch {

// Writes protocol 2, with only the instructions that torch.load takes with weights_only.
class Pickler {
 public:
  void none() { bytes_ += 'N'; }
  void boolean(bool value) { bytes_ += value ? '\x88' : '\x89'; }
  void integer(int64_t value);
  void real(double value);
  void text(std::string_view value);
  void global(std::string_view name);  // "module.name"
  void integers(std::span<const int64_t> values);

  // What is written between begin() and one of the others is its items.
  void begin() { bytes_ += '('; }
  void end_tuple() { bytes_ += 't'; }
  void end_call() { bytes_ += "tR"; }  // Of the global before begin().
  void end_persistent_id() { bytes_ += "tQ"; }
  void begin_list() { bytes_ += "]("; }
  void end_list() { bytes_ += 'e'; }
  void begin_dict(bool is_ordered);
  void end_dict() { bytes_ += 'u'; }
  void set_state() { bytes_ += 'b'; }  // Of the object before the last.

  size_t size() const { return bytes_.size(); }
  void take_back_to(size_t size) { bytes_.resize(size); }
  std::string finished() && { return std::move(bytes_) + '.'; }

 private:
  void number(uint64_t bits, int bytes, std::endian order = std::endian::little);

  std::string bytes_ = "\x80\x02";
};

}  // namespace tensorloupe::torch
