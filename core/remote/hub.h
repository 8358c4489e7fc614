#pragma once

#include <filesystem>
#include <vector>

#include "core/remote/http.h"

// What is particular to the Hugging Face Hub.
namespace tensorloupe::remote {

bool is_hub(const Url& url);
bool is_hub_offline();
std::string hub_token();  // Empty if there is none.

struct HubAddress {
  // hf://[datasets/]OWNER/MODEL[@REVISION][/FILE], or the URL of such a page. Empty for any other URL.
  static std::optional<HubAddress> of(const std::string& address);

  std::string text() const;
  std::string download_url() const;
  std::filesystem::path in_hub_cache() const;  // The revision must be a commit.

  std::string kind = "models";
  std::string repository;
  std::string revision = "main";
  std::string file;
};

struct HubListing {
  std::string commit;
  std::vector<std::string> files;
};
// Offline, it is the one that was last fetched, if there is one.
std::optional<HubListing> listing_of(const HubAddress& address);

// Of any server, with the Hub's own reasons.
[[noreturn]] void fail_with_refusal(const Reply& reply);

}  // namespace tensorloupe::remote
