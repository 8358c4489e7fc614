#pragma once

#include <map>
#include <memory>

#include "core/derive/formula.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

class AdapterTargets;

// a to z without x, then aa, ab and so on.
std::string file_letter(size_t number);

// The tensors of some files, as a formula names them. The files must outlive it, unchanged.
class FileScope final : public Scope {
 public:
  // Packed weights then stand for their codes.
  bool reads_as_stored = false;
  // An adapter then gives 0 where it has no update, and a model's only tensor is not everyone's namesake.
  bool is_for_each_tensor = false;
  // The formula is an earlier one, so a file of one array may since have been saved under another name.
  bool follows_renamed_arrays = false;

  void add(std::string letter, const TensorFile& file);
  // Whose tensors need no letter.
  void set_home(std::string letter) { home_ = std::move(letter); }
  // What `x` stands for, through the view; `_` is all of it. A letter alone then stands for its namesake in that file,
  // or for an adapter's update to it.
  void set_subject(const std::string& letter, const NamedTensor& named, std::string view = "");
  // Leaves `x` as it is.
  void seek_namesakes_of(const std::string& letter, const NamedTensor& named);

  bool has_file(std::string_view letter) const override { return files_.contains(letter); }
  bool has_word(std::string_view word) const override;
  std::string spell_out(std::string_view word) const override;
  Found find(std::string_view letter, const std::string& name, bool as_stored) const override;

  // Whether the letter stands for an adapter that leaves the subject alone.
  bool is_idle_adapter(std::string_view letter) const;
  const TensorFile& file(std::string_view letter) const { return *files_.find(letter)->second.file; }
  const std::string& home() const { return home_; }
  bool has_subject() const { return subject_ != nullptr; }
  std::vector<std::string> letters() const;
  // In natural order. Packed weights are there instead of their parts, and so are an adapter's updates.
  std::vector<std::string_view> names_in(std::string_view letter) const;
  // For a name that is not there. May be empty.
  std::string advice_on(std::string_view letter, std::string_view name) const;

 private:
  struct Entry {
    const NamedTensor* stored = nullptr;
    const NamedTensor* decoded = nullptr;
    const Decoding* decoding = nullptr;
    bool is_part = false;
  };
  struct File {
    const TensorFile* file;
    // Made when first needed.
    mutable std::map<std::string_view, Entry> entries = {};
    mutable std::multimap<std::string_view, std::string_view> by_plain_name = {};
    mutable std::optional<bool> is_adapter = {};
    mutable std::shared_ptr<const AdapterTargets> targets = {};
  };

  const File& indexed(std::string_view letter) const;
  LazyTensor tensor_of(const File& file, std::string_view letter, std::string_view name, bool as_stored) const;
  const AdapterTargets* targets_of(std::string_view letter) const;
  std::string subject_text() const;
  std::string namesake_text(std::string_view letter) const;

  std::map<std::string, File, std::less<>> files_;
  std::string home_;
  std::string x_text_;
  std::string x_view_;
  std::string subject_letter_;
  const NamedTensor* subject_ = nullptr;
};

}  // namespace tensorloupe
