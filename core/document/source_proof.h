#pragma once

#include "core/document/document.h"
#include "core/formats/json/fields.h"

// Telling whether a document's files still hold the bytes that they did, here or on another machine.
namespace tensorloupe {

enum class Proof : uint8_t { stamps, samples, every_byte };

// A file that has changed since the document was read from it gets an entry that nothing fits.
Json proof_of_sources(const Document& document, Proof proof);
// The name of the first file that differs. Empty if none does.
std::string first_changed_source(const Document& document, const Json& proof);

}  // namespace tensorloupe
