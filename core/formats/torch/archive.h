#pragma once

#include "core/formats/zip/listing.h"

// What torch.save and TorchScript write: a zip archive of a pickle and its storages.
namespace tensorloupe::torch {

bool is_archive(const ZipListing& zip);
TensorFile read_archive(const SharedFile& file, const ZipListing& zip);

// What of its source a PyTorch file that we write would lack. Empty if nothing.
std::string loss_in_rewriting(const TensorFile& file);

// The pickle comes first and gives every storage's size, so an archive that is cut short lists without being read.
ZipSizeHint storage_size_hints(const SharedFile& file);

}  // namespace tensorloupe::torch
