#include "core/formats/zip/listing.h"

#include <cstring>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/gzip.h"
#include "core/formats/limits.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kDescriptor = "PK\7\10";
constexpr int64_t kLocalHeaderBytes = 30;
constexpr int64_t kEntryBytes = 46;
constexpr int64_t kEndRecordBytes = 22;
constexpr int kSizesFollow = 8;
constexpr int64_t kSeeZip64 = 0xFFFFFFFF;

int64_t number_at(std::string_view record, size_t at, size_t bytes) {
  if (at + bytes > record.size()) fail("a record of the zip archive is too short");
  uint64_t number = 0;
  std::memcpy(&number, record.data() + at, bytes);
  if (number > kLargestOffset) fail("the zip archive gives a size or offset of {}", number);
  return static_cast<int64_t>(number);
}

// As much as there is.
std::string text_at(const InputFile& file, int64_t offset, int64_t length) {
  return offset < 0 || offset >= file.size() ? "" : file.read_text(offset, std::min(length, file.size() - offset));
}

// Both kinds of header have these fields, in the same order.
ZipMember member_from(std::string_view fields) {
  return {.method = static_cast<int>(number_at(fields, 2, 2)),
          .is_encrypted = (number_at(fields, 0, 2) & 1) != 0,
          .crc = static_cast<uint32_t>(number_at(fields, 8, 4)),
          .bytes = number_at(fields, 16, 4),
          .packed_bytes = number_at(fields, 12, 4)};
}

void widen_from_extra(std::string_view extra, std::initializer_list<int64_t*> fields) {
  for (size_t at = 0; at + 4 <= extra.size(); at += 4 + number_at(extra, at + 2, 2)) {
    if (number_at(extra, at, 2) != 1) continue;
    size_t next = at + 4;
    for (int64_t* field : fields) {
      if (*field == kSeeZip64) *field = number_at(extra, std::exchange(next, next + 8), 8);
    }
    return;
  }
}

void add_member(ZipListing& zip, ZipMember member, const InputFile& file) {
  constexpr int64_t kBestDeflateRatio = 1032;
  member.present = std::clamp<int64_t>(file.size() - member.offset, 0, member.packed_bytes);
  const bool is_plausible =
      member.is_stored() ? member.bytes == member.packed_bytes
                         : member.bytes / kBestDeflateRatio <= member.packed_bytes && member.bytes <= kMostInflated;
  if ((member.is_readable() && !is_plausible) || (member.is_cut() && !zip.is_cut)) {
    fail("member {} claims {} bytes, packed into {}, in an archive of {}", in_quotes(member.name), member.bytes,
         member.packed_bytes, file.size());
  }
  if (!member.name.ends_with('/')) zip.members.push_back(std::move(member));
  check_tensor_count(std::ssize(zip.members));
}

struct Directory {
  int64_t offset;
  int64_t end;
};

// A member may hold an archive of its own, so an end record counts only if its directory ends right before it.
std::optional<Directory> directory_before(const InputFile& file, int64_t end_record) {
  constexpr int64_t kLocatorBytes = 20;
  const std::string locator = text_at(file, end_record - kLocatorBytes, kLocatorBytes);
  const bool is_zip64 = locator.starts_with("PK\6\7");
  const int64_t end = is_zip64 ? number_at(locator, 8, 8) : end_record;
  const std::string record = text_at(file, end, 56);
  if (is_zip64 && (!record.starts_with("PK\6\6") || record.size() < 56)) return std::nullopt;
  const int64_t bytes = is_zip64 ? number_at(record, 40, 8) : number_at(record, 12, 4);
  const int64_t offset = is_zip64 ? number_at(record, 48, 8) : number_at(record, 16, 4);
  return offset + bytes == end ? std::optional(Directory{offset, end}) : std::nullopt;
}

// By an end record among the `length` bytes from `start`.
std::optional<Directory> find_directory(const InputFile& file, int64_t start, int64_t length) {
  const std::string tail = text_at(file, start, length);
  for (size_t at = tail.size(); at > 0 && (at = tail.rfind("PK\5\6", at - 1)) != std::string::npos;) {
    if (at + kEndRecordBytes > tail.size()) continue;
    if (const auto directory = directory_before(file, start + static_cast<int64_t>(at))) return directory;
  }
  return std::nullopt;
}

ZipListing list_by_directory(const SharedFile& file, const Directory& directory) {
  check_header_size(directory.end - directory.offset);
  ZipListing zip;
  Cursor headers(file, 0);
  for (Cursor cursor(file, directory.offset); cursor.offset() < directory.end;) {
    report_progress(cursor.offset() - directory.offset, directory.end - directory.offset);
    const std::string entry = cursor.take(kEntryBytes);
    if (!entry.starts_with(kDirectoryEntry))
      fail("the zip archive's directory is damaged at byte {}", with_commas(cursor.offset() - kEntryBytes));
    ZipMember member = member_from(std::string_view(entry).substr(8));
    member.crc_places[0] = cursor.offset() - kEntryBytes + 16;
    int64_t header_offset = number_at(entry, 42, 4);
    member.name = cursor.take(number_at(entry, 28, 2));
    widen_from_extra(cursor.take(number_at(entry, 30, 2)), {&member.bytes, &member.packed_bytes, &header_offset});
    cursor.skip(number_at(entry, 32, 2));
    headers.seek(header_offset);
    const std::string header = headers.take(kLocalHeaderBytes);
    if (!header.starts_with(kLocalHeader))
      fail("member {} is not at byte {}, where the directory says", in_quotes(member.name), with_commas(header_offset));
    member.offset = header_offset + kLocalHeaderBytes + number_at(header, 26, 2) + number_at(header, 28, 2);

    const bool has_descriptor = (number_at(header, 6, 2) & kSizesFollow) != 0;
    member.crc_places[1] = has_descriptor ? member.offset + member.packed_bytes : header_offset + 14;
    add_member(zip, std::move(member), *file);
  }
  return zip;
}

// The record that follows a member's data, and gives the very size that lies before it. The file's end if none does.
int64_t find_descriptor(const InputFile& file, int64_t data_offset) {
  constexpr int64_t kNeeded = 12;
  int64_t step = 1 << 10;
  for (int64_t start = data_offset; start < file.size(); start += step, step = std::min<int64_t>(2 * step, 1 << 22)) {
    report_progress(start, file.size());
    const std::string text = text_at(file, start, step + kNeeded);
    for (size_t at = 0; (at = text.find(kDescriptor, at)) != std::string::npos && at + kNeeded <= text.size(); ++at) {
      const int64_t position = start + static_cast<int64_t>(at);
      if (number_at(text, at + 8, 4) == ((position - data_offset) & kSeeZip64)) return position;
    }
  }
  return file.size();
}

// Returns where the next header begins.
int64_t read_descriptor(const InputFile& file, std::optional<int64_t> known_bytes, ZipMember& member) {
  const int64_t end = known_bytes ? member.offset + *known_bytes : find_descriptor(file, member.offset);
  const std::string record = text_at(file, end, 28);
  // Where nothing tells the size, at least the descriptor is missing.
  member.bytes = member.packed_bytes = end - member.offset + (known_bytes || !record.empty() ? 0 : 1);
  if (!record.starts_with(kDescriptor) || record.size() < 18) return file.size();
  const bool is_zip64 = record.substr(16, 2) != "PK";
  if (is_zip64 && record.size() < 24) return file.size();
  member.crc = static_cast<uint32_t>(number_at(record, 4, 4));
  member.bytes = is_zip64 ? number_at(record, 16, 8) : number_at(record, 12, 4);
  return end + (is_zip64 ? 24 : 16);
}

// If zeros follow the last member's data, those at its end may be padding too.
void drop_unwritten_bytes(const InputFile& file, ZipMember& member) {
  const int64_t end = member.offset + member.present;
  const std::string after = text_at(file, end, 4);

  if (!after.empty() && after.find_first_not_of('\0') == std::string::npos)
    member.present = end_of_nonzero_bytes(file, {member.offset, end}) - member.offset;
}

ZipListing list_from_the_front(const SharedFile& shared, const ZipSizeHint& hint) {
  const InputFile& file = *shared;

  ZipListing zip{.is_cut = true};
  for (int64_t position = 0;;) {
    report_progress(std::min(position, file.size()), file.size());
    const std::string header = text_at(file, position, kLocalHeaderBytes);
    if (header.starts_with(kDirectoryEntry)) {
      // Many trailing bytes hide the end record.
      if (const auto directory = find_directory(file, position, kLargestHeader))
        return list_by_directory(shared, *directory);
    }
    if (!header.starts_with(kLocalHeader) || std::ssize(header) < kLocalHeaderBytes) {
      if (header.find_first_not_of('\0') == std::string::npos && !zip.members.empty())
        drop_unwritten_bytes(file, zip.members.back());
      return zip;
    }
    ZipMember member = member_from(std::string_view(header).substr(6));
    const int64_t name_bytes = number_at(header, 26, 2);
    member.offset = position + kLocalHeaderBytes + name_bytes + number_at(header, 28, 2);
    if (member.offset > file.size()) return zip;
    const std::string rest = file.read_text(position + kLocalHeaderBytes, member.offset - position - kLocalHeaderBytes);
    member.name = rest.substr(0, name_bytes);
    if ((number_at(header, 6, 2) & kSizesFollow) != 0) {
      position = read_descriptor(file, member.is_stored() ? hint(zip.members, member.name) : std::nullopt, member);
    } else {
      widen_from_extra(std::string_view(rest).substr(name_bytes), {&member.bytes, &member.packed_bytes});
      position = member.offset + member.packed_bytes;
    }
    add_member(zip, std::move(member), file);
  }
}

}  // namespace

ZipListing list_zip(const SharedFile& file, const ZipSizeHint& hint) {
  constexpr int64_t kLongestTail = kEndRecordBytes + 0xFFFF;
  const std::optional<Directory> directory =
      find_directory(*file, std::max<int64_t>(file->size() - kLongestTail, 0), kLongestTail);
  return directory ? list_by_directory(file, *directory) : list_from_the_front(file, hint);
}

ByteSource member_source(const SharedFile& file, const ZipMember& member, Checksum checksum) {
  if (!member.is_readable()) fail("member {} is encrypted, or not compressed with deflate", in_quotes(member.name));
  ByteSource source = file_range(file, member.offset);
  if (!member.is_stored()) source = [source, bytes = member.present] { return inflating(source(), bytes); };
  if (checksum == Checksum::ignored) return source;
  return [source, bytes = member.bytes, expected = member.crc]() -> ByteReader {
    return [reader = source(), left = bytes, expected, crc = uint32_t{0}](std::span<std::byte> out) mutable {
      reader(out);
      crc = add_to_crc(crc, out);
      left -= std::ssize(out);
      if (left == 0 && crc != expected) fail("the zip member is damaged: its CRC does not match");
    };
  };
}

SharedFile member_as_file(const SharedFile& file, const ZipMember& member) {
  if (member.is_stored() && !member.is_encrypted)
    return part_of_file(file, {member.offset, member.offset + member.present});
  if (member.bytes > kMostInflated) fail("it would inflate to over {}", short_bytes(kMostInflated));
  TemporaryFile copy;
  std::vector<std::byte> chunk;
  const ByteReader reader = member_source(file, member, Checksum::checked)();
  for (int64_t left = member.bytes; left > 0; left -= std::ssize(chunk)) {
    report_progress(member.bytes - left, member.bytes);
    chunk.resize(std::min<int64_t>(left, 1 << 20));
    reader(chunk);
    copy.append(chunk);
  }
  return std::make_shared<const InputFile>(file->path(), copy);
}

}  // namespace tensorloupe
