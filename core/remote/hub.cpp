#include "core/remote/hub.h"

#include <algorithm>
#include <fstream>
#include <ranges>

#include "core/base/names.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/formats/hub_cache.h"
#include "core/formats/json/fields.h"
#include "core/remote/block_cache.h"

namespace tensorloupe::remote {
namespace {

std::string endpoint() {
  const std::string chosen = environment_variable("HF_ENDPOINT");
  return chosen.empty() ? "https://huggingface.co" : chosen.substr(0, chosen.find_last_not_of('/') + 1);
}

std::vector<std::string> words_in(std::string_view path) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(path, '/')) {
    if (!word.empty()) words.emplace_back(word.begin(), word.end());
  }
  return words;
}

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HubListing listing_in(std::string_view text) try {
  const Json root = parse_json(text);
  HubListing listing{root.at("sha")};
  if (!is_commit(listing.commit)) fail("it names no commit");
  for (const Json& sibling : root.at("siblings")) listing.files.push_back(sibling.at("rfilename"));
  return listing;
} catch (const std::exception&) {
  fail("the answer from {} is no list of a model's files", Url(endpoint()).host);
}

}  // namespace

bool is_hub(const Url& url) {
  return url.origin == in_context("HF_ENDPOINT", [] { return Url(endpoint()); }).origin;
}

bool is_hub_offline() {
  return is_one_of(lower_case(environment_variable("HF_HUB_OFFLINE")), {"1", "on", "yes", "true"});
}

std::string hub_token() {
  std::string token = environment_variable("HF_TOKEN");
  if (token.empty()) std::getline(std::ifstream(hub_token_path()), token);
  return printable(trimmed(token));
}

std::optional<HubAddress> HubAddress::of(const std::string& address) {
  const bool is_page = !address.starts_with("hf://");
  if (is_page && !is_hub(Url(address))) return std::nullopt;
  std::vector<std::string> words = words_in(is_page ? Url(address).path : address.substr(5));
  std::span rest(words);
  const auto take = [&](size_t count) { return join(std::exchange(rest, rest.subspan(count)).first(count), "/"); };
  HubAddress result;
  if (rest.size() > 2 && is_one_of(rest.front(), {"models", "datasets", "spaces"})) result.kind = take(1);
  // The oldest models have no owner.
  const bool has_owner = rest.size() > 1 && rest.front().find('@') == std::string::npos;
  result.repository = take(std::min<size_t>(rest.size(), has_owner ? 2 : 1));
  if (const size_t at = result.repository.find('@'); at != std::string::npos) {
    result.revision = result.repository.substr(at + 1);
    result.repository.resize(at);
  } else if (is_page && !rest.empty()) {
    if (rest.size() < 2 || !is_one_of(take(1), {"resolve", "blob", "tree"})) return std::nullopt;
    result.revision = take(1);
  }
  if (result.revision == "refs" && rest.size() >= 2) result.revision += "/" + take(2);
  result.revision = unescaped(result.revision);
  result.file = is_page ? unescaped(take(rest.size())) : take(rest.size());
  const auto is_plain = [](const std::string& word) { return escaped(word) == word && !word.starts_with('.'); };
  if (result.repository.empty() || result.revision.empty() ||
      !std::ranges::all_of(words_in(result.repository), is_plain))
    fail("write it as hf://OWNER/MODEL[@REVISION][/FILE]");
  return result;
}

std::string HubAddress::text() const {
  return fmt("hf://{}{}@{}{}{}", kind == "models" ? "" : kind + "/", repository, escaped(revision),
             file.empty() ? "" : "/", file);
}

std::string HubAddress::download_url() const {
  std::vector<std::string> words = words_in(file);
  std::ranges::transform(words, words.begin(), escaped);
  return fmt("{}/{}{}/resolve/{}/{}", endpoint(), kind == "models" ? "" : kind + "/", repository, escaped(revision),
             join(words, "/"));
}

std::filesystem::path HubAddress::in_hub_cache() const {
  return hub_cache_folder() / fmt("{}--{}", kind, join(words_in(repository), "--")) / "snapshots" / revision / file;
}

std::optional<HubListing> listing_of(const HubAddress& address) {
  const auto url_of = [&](const std::string& revision) {
    return fmt("{}/api/{}/{}/revision/{}", endpoint(), address.kind, address.repository, escaped(revision));
  };
  if (is_hub_offline() || is_commit(address.revision)) {
    if (const std::optional<std::string> kept = BlockCache(url_of(address.revision)).read("listing"))
      return listing_in(*kept);
    if (is_hub_offline()) return std::nullopt;
  }
  const Reply reply = fetch({url_of(address.revision)});
  if (!reply.is_success()) fail_with_refusal(reply);
  HubListing listing = listing_in(reply.body);
  for (const std::string& revision : {address.revision, listing.commit})
    BlockCache(url_of(revision)).write("listing", reply.body);
  return listing;
}

void fail_with_refusal(const Reply& reply) {
  const Url url(reply.url);
  const std::string code = reply.header("x-error-code");
  const char* about_token =
      hub_token().empty() ? "set HF_TOKEN, or run `hf auth login`" : "the token that was sent does not give access";
  if (code == "GatedRepo") fail("the model is gated: accept its terms on its page; {}", about_token);
  if (code == "RevisionNotFound") fail("the model has no such revision");
  if (code == "EntryNotFound") fail("the model has no such file");
  if (is_hub(url) && (code == "RepoNotFound" || reply.status == 401 || reply.status == 404))
    fail("there is no such model on the Hub, or it is private; {}", about_token);
  if (reply.status == 404) fail("{} has no such file (404)", url.host);
  fail("{} refuses it ({}){}", url.host, reply.status, reply.status == 403 ? "; the link may have expired" : "");
}

}  // namespace tensorloupe::remote
