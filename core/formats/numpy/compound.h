#pragma once

#include "core/formats/numpy/header.h"
#include "core/formats/zip/listing.h"

// NumPy's files that are not one plain array for each name.
namespace tensorloupe {

// A structured array gives a tensor for each field, and a pickle of objects one for each array within. Their names
// begin with `prefix`. `file` is the whole .npy.
void add_compound_array(const SharedFile& file, const NpyHeader& header, const std::string& prefix, TensorFile& result);

// What scipy.sparse.save_npz wrote, with the zeros filled in. `parts` has its numeric members. Empty for any other
// archive.
std::optional<TensorFile> read_scipy_sparse(const SharedFile& file, const ZipListing& zip, const TensorFile& parts);

}  // namespace tensorloupe
