#pragma once

#include "core/formats/zip/listing.h"

namespace tensorloupe {

TensorFile read_npz(const SharedFile& file, const ZipListing& zip);

}  // namespace tensorloupe
