#pragma once

#include <span>
#include <string_view>

#include "core/formats/format.h"
#include "core/formats/saved_types.h"

namespace tensorloupe {

// All that the rest of the program knows of a format.
struct Format {
  enum Ability : uint16_t {
    kPatchable = 1 << 0,       // Edited values can be written into a copy of the file.
    kMayBeZip = 1 << 1,        // Whose checksums a patch must then follow.
    kHoldsOneArray = 1 << 2,   // With no name.
    kHoldsMetadata = 1 << 3,   // When we write it.
    kPickled = 1 << 4,         // Its other values are a program's own, and may be secret.
    kHoldsModels = 1 << 5,     // Rather than data.
    kTable = 1 << 6,           // Of two axes at most.
    kMayBeText = 1 << 7,       // So a value may take as little as two bytes.
    kNamesItsScales = 1 << 8,  // So packed weights need not be recognized by their names.
    kNumpyTypes = 1 << 9,
    kOurDialect = 1 << 10,
    kTcnnDialect = 1 << 11,
    kBareBytes = 1 << 12,
    kKeepsChanging = 1 << 13,
  };
  // Readers are tried from the surest sign to the weakest, and otherwise in the table's order.
  enum class Sign : uint8_t { magic_number, likely, weak };

  bool is(uint16_t any_ability) const { return (abilities & any_ability) != 0; }

  std::string_view name;  // As `list` prints it. Rows may share one, if it has several extensions.
  uint16_t abilities = 0;
  const FormatReader* reader = nullptr;  // Null if another row's finds it.
  Sign sign = Sign::magic_number;
  std::string_view extensions;  // Between spaces. The first is the one that is offered.
  FormatWriter write = nullptr;
  HeldAs held_as = with_whole_byte_integers;
  std::string_view saved_as;  // The extension that Save as proposes, if not its own.
  std::string_view plural;    // For a message that we do not write it.
};

std::span<const Format> all_formats();
// One with no abilities, for tensors that come from no file.
const Format& format_of(const TensorFile& file);
// By its extension. Null if we write none such.
const Format* format_to_write(const std::filesystem::path& path);
std::string_view first_extension(const Format& format);

}  // namespace tensorloupe
