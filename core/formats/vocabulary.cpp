#include "core/formats/vocabulary.h"

#include <algorithm>
#include <cstring>

#include "core/base/text.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/limits.h"
#include "core/formats/model_config.h"

namespace tensorloupe {
namespace {

constexpr size_t kMostTokens = size_t{1} << 22;

// Byte-level BPE gives each byte that does not print a character from U+0100 on.
std::string bytes_behind(const std::string& token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const char32_t character = pop_character(rest);
    if (character > 0x143) return token;
    bytes += static_cast<char>(character < 0x100    ? character
                               : character <= 0x120 ? character - 0x100
                               : character < 0x143  ? character - 0xA2
                                                    : 0xAD);
  }
  return bytes;
}

std::string with_spaces(std::string token) {
  constexpr std::string_view kSpace = "▁";
  for (size_t at = 0; (at = token.find(kSpace, at)) != std::string::npos;) token.replace(at, kSpace.size(), " ");
  return token;
}

std::vector<std::string> tokens_of_gguf(const TensorFile& file) {
  const auto& entries = file.gguf->entries;
  const auto found = std::ranges::find(entries, "tokenizer.ggml.tokens", &std::pair<std::string, std::string>::first);
  if (found == entries.end()) return {};
  std::string_view rest = std::string_view(found->second).substr(sizeof(uint64_t) + found->first.size());
  const auto take = [&](size_t count) {
    if (count > rest.size()) fail("the list of tokens is cut short");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  const auto take_number = [&](size_t size) {
    std::string bytes(take(size));
    if (file.gguf->order == std::endian::big) std::ranges::reverse(bytes);
    uint64_t number = 0;
    std::memcpy(&number, bytes.data(), size);
    return number;
  };
  const uint64_t outer_type = take_number(4);
  if (outer_type != gguf::kArrayType || take_number(4) != gguf::kStringType) return {};
  const auto model = file.metadata.find("tokenizer.ggml.model");
  const bool is_byte_level = model != file.metadata.end() && model->second == "gpt2";
  std::vector<std::string> tokens;
  for (uint64_t left = take_number(8); left > 0; --left) {
    const std::string token(take(take_number(8)));
    tokens.push_back(is_byte_level ? bytes_behind(token) : with_spaces(token));
  }
  return tokens;
}

std::vector<std::string> tokens_of_tokenizer(const std::filesystem::path& path) {
  const InputFile file(path);
  check_header_size(file.size());
  const Json root = parse_json(file.read_text(0, file.size()));
  const bool is_byte_level =
      (nested(root, {"decoder"}).dump() + nested(root, {"pre_tokenizer"}).dump()).find("\"ByteLevel\"") !=
      std::string::npos;
  std::vector<std::string> tokens;
  const auto put = [&](const Json& id, std::string token) {
    if (!id.is_number_unsigned() || id.get<size_t>() >= kMostTokens) fail("a token's id is out of range");
    tokens.resize(std::max(tokens.size(), id.get<size_t>() + 1));
    tokens[id.get<size_t>()] = std::move(token);
  };
  const auto plain = [&](const std::string& token) { return is_byte_level ? bytes_behind(token) : with_spaces(token); };
  const Json& vocabulary = nested(root, {"model", "vocab"});
  for (const auto& entry : vocabulary.items()) {
    // A Unigram model lists each token with its score.
    vocabulary.is_object() ? put(entry.value(), plain(entry.key())) : put(tokens.size(), plain(entry.value().at(0)));
  }
  for (const Json& added : nested(root, {"added_tokens"})) put(field(added, "id"), string_field(added, "content"));
  return tokens;
}

}  // namespace

Vocabulary Vocabulary::of(const TensorFile& file) {
  try {
    if (file.gguf) return {tokens_of_gguf(file)};
    if (!file.source.empty()) return {tokens_of_tokenizer(path_beside(file.source, "tokenizer.json"))};
  } catch (const Error&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
  return {};
}

std::string Vocabulary::label(int64_t id) const {
  if (id < 0 || id >= std::ssize(tokens) || tokens[id].empty()) return "";
  constexpr int kMostCharacters = 40;
  std::string text;
  std::string_view rest = tokens[id];
  for (int count = 0; !rest.empty() && count < kMostCharacters; ++count) {
    const std::string_view before = rest;
    const char32_t character = pop_character(rest);
    const std::string_view bytes = before.substr(0, before.size() - rest.size());
    if (character == 0xFFFD && bytes != "\uFFFD") {
      for (const char byte : bytes) text += fmt("\\x{:02x}", static_cast<uint8_t>(byte));
    } else {
      text += character == '\n' ? "\\n" : character == '\t' ? "\\t" : printable(bytes);
    }
  }
  return fmt("“{}{}”", text, rest.empty() ? "" : "…");
}

std::vector<int64_t> Vocabulary::search(std::string_view text) const {
  if (text.empty()) return {};
  const std::string lower = lower_case(text);
  std::vector<std::pair<size_t, int64_t>> ranked;
  for (int64_t id = 0; id < std::ssize(tokens); ++id) {
    const std::string& token = tokens[id];
    const size_t at = lower_case(token).find(lower);
    if (at == std::string::npos) continue;
    const bool is_whole = trimmed(token).size() == trimmed(text).size();
    ranked.emplace_back(token == text ? 0 : trimmed(token) == text ? 1 : is_whole ? 2 : 3 + token.size(), id);
  }
  std::ranges::sort(ranked);
  std::vector<int64_t> ids;
  ids.reserve(ranked.size());
  for (const auto& entry : ranked) ids.push_back(entry.second);
  return ids;
}

}  // namespace tensorloupe
