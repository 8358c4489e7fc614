#include <algorithm>

#include "core/base/portable.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/distributed/chunks.h"
#include "core/formats/distributed/distributed.h"
#include "core/formats/findings.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

bool is_piece(const NamedTensor& named) { return named.chunking != nullptr; }

std::map<int64_t, fs::path> files_of_ranks(const fs::path& path) {
  std::map<int64_t, fs::path> files;
  const std::optional<RankName> own = RankName::of(path.filename().string());
  std::error_code error;
  for (fs::directory_iterator entry(fs::absolute(path).parent_path(), error), end; own && !error && entry != end;
       entry.increment(error)) {
    if (const auto other = RankName::of(entry->path().filename().string()); other && other->rest == own->rest)
      files[other->rank] = path.parent_path() / entry->path().filename();
  }
  return files;
}

struct Piece {
  int64_t rank;
  NamedTensor named;
};

// Along each axis, a piece begins where those before it end. If one is missing, the sizes do not add up.
NamedTensor joined_pieces(const std::vector<Piece>& pieces, const fs::path& source) {
  const NamedTensor& first = pieces.front().named;
  const Shape& whole = first.chunking->whole;
  std::vector<Chunk> chunks;
  for (const auto& [rank, named] : pieces) {
    if (!is_piece(named) || named.chunking->whole != whole)
      fail("ranks {} and {} disagree on the shape of {}", pieces.front().rank, rank, in_quotes(first.name));
    chunks.push_back({{}, named.tensor, rank});
  }
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    std::map<Index, int64_t> starts;
    for (const Piece& piece : pieces) starts[piece.named.chunking->place[axis]] = piece.named.tensor.layout.shape[axis];
    int64_t next = 0;
    for (auto& entry : starts) next = saturating_sum(next, std::exchange(entry.second, next));
    for (size_t i = 0; i < pieces.size(); ++i)
      chunks[i].origin.push_back(starts[pieces[i].named.chunking->place[axis]]);
  }
  NamedTensor joined = tensor_of_chunks(first.name, first.tensor.dtype, whole, std::move(chunks), source);
  joined.is_auxiliary = first.is_auxiliary;
  return joined;
}

}  // namespace

std::optional<RankName> RankName::of(const std::string& file_name) {
  const size_t word = lower_case(file_name).rfind("rank");
  if (word == std::string::npos) return std::nullopt;
  const size_t first = std::min(file_name.find_first_not_of("_-", word + 4), file_name.size());
  const size_t end = std::min(file_name.find_first_not_of("0123456789", first), file_name.size());
  const std::optional<int64_t> rank = parse_integer(file_name.substr(first, end - first));
  return rank ? std::optional(RankName{file_name.substr(0, first) + file_name.substr(end), *rank}) : std::nullopt;
}

TensorFile with_other_ranks(TensorFile own, const fs::path& path) {
  const auto is_whole = [](const NamedTensor& named) {
    return !is_piece(named) || named.chunking->whole == named.tensor.layout.shape;
  };
  const int64_t partial = std::ranges::count_if(own.tensors, std::not_fn(is_whole));
  const std::map<int64_t, fs::path> files = partial > 0 ? files_of_ranks(path) : std::map<int64_t, fs::path>();
  if (files.size() < 2) {
    if (partial > 0) own.partly_read = path;
    if (partial > 0)
      add_caveat(own, Caveat::Kind::left_out,
                 fmt("this is one rank's part of {}; the other ranks' files are not beside it",
                     counted(partial, "distributed tensor")));
    return own;
  }
  TensorFile whole{.format = "pytorch-distributed", .metadata = std::move(own.metadata), .partly_read = path};
  std::map<std::string, std::vector<Piece>> pieces;
  for (const auto& [rank, file] : files) {
    report_progress(std::ssize(whole.parts), std::ssize(files));
    add_shard(whole, file, [](const SharedFile& opened) { return read_by_content(opened); });
    for (NamedTensor& named : std::exchange(whole.tensors, {})) {
      std::vector<Piece>& same = pieces[named.name];
      same.push_back({rank, std::move(named)});
    }
  }
  whole.checksums.clear();
  int64_t plain = 0;
  for (const auto& [name, each] : pieces) {
    const bool is_distributed = is_piece(each.front().named);
    plain += !is_distributed && each.size() > 1 ? 1 : 0;
    whole.tensors.push_back(is_distributed ? joined_pieces(each, path) : each.front().named);
  }
  whole.notes.push_back(fmt("joined the files of {}", counted(std::ssize(files), "rank")));
  if (plain > 0)
    add_caveat(whole, Caveat::Kind::left_out,
               fmt("of {} that each rank has for itself, only the first rank's are read", counted(plain, "tensor")));
  return whole;
}

}  // namespace tensorloupe
