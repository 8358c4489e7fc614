#include "core/remote/http.h"

#include <curl/curl.h>

#include <array>
#include <memory>
#include <mutex>
#include <thread>

#include "core/base/progress.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/remote/hub.h"

namespace tensorloupe::remote {
namespace {

constexpr int kMostTries = 5;
constexpr int kMostRedirects = 10;
constexpr int64_t kLongestWaitSeconds = 30;
constexpr int64_t kLongestListing = int64_t{64} << 20;

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;
using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

// A handle keeps its connections open, so each is used again.
class BorrowedHandle {
 public:
  BorrowedHandle() {
    const std::scoped_lock lock(mutex());
    if (idle().empty()) idle().emplace_back(curl_easy_init(), curl_easy_cleanup);
    handle_ = std::move(idle().back());
    idle().pop_back();
    if (!handle_) fail("libcurl could not start");
  }
  BorrowedHandle(const BorrowedHandle&) = delete;
  BorrowedHandle& operator=(const BorrowedHandle&) = delete;
  ~BorrowedHandle() {
    curl_easy_reset(get());
    const std::scoped_lock lock(mutex());
    idle().push_back(std::move(handle_));
  }

  CURL* get() const { return handle_.get(); }
  template <class Value>
  void set(CURLoption option, Value value) const {
    if (const CURLcode code = curl_easy_setopt(get(), option, value); code != CURLE_OK)
      fail("libcurl refuses a setting: {}", curl_easy_strerror(code));
  }

 private:
  static std::mutex& mutex() {
    static std::mutex one;
    return one;
  }
  // Never freed, since OpenSSL is gone before statics are.
  static std::vector<Handle>& idle() {
    static auto* handles = new std::vector<Handle>;
    return *handles;
  }

  Handle handle_{nullptr, curl_easy_cleanup};
};

// The libcurl that we ship knows only the place where it was built.
std::string certificates() {
  for (const char* variable : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string path = environment_variable(variable); !path.empty()) return path;
  }
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return "";
}

struct Transfer {
  Reply reply;
  int64_t most_bytes = 0;
  CURLcode code = CURLE_OK;
  std::string redirect;
};

size_t take_bytes(char* bytes, size_t /*size*/, size_t count, void* user) {
  Transfer& transfer = *static_cast<Transfer*>(user);
  transfer.reply.was_too_long = std::cmp_greater(transfer.reply.body.size() + count, transfer.most_bytes);
  if (transfer.reply.was_too_long) return 0;
  transfer.reply.body.append(bytes, count);
  return count;
}

int notice_cancelling(void* /*user*/, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  try {
    report_progress(0, 1);
    return 0;
  } catch (const Cancelled&) {
    return 1;
  }
}

Transfer transfer_once(const Url& url, const std::optional<Reach>& range) {
  constexpr int64_t kLongestExcuse = 1 << 16;
  Transfer transfer{{.url = url.whole}, range ? std::max(range->length(), kLongestExcuse) : kLongestListing};
  const BorrowedHandle curl;
  curl.set(CURLOPT_URL, url.whole.c_str());
  curl.set(CURLOPT_USERAGENT, "tensorloupe");
  curl.set(CURLOPT_NOSIGNAL, 1L);
  curl.set(CURLOPT_CONNECTTIMEOUT, 15L);
  curl.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl.set(CURLOPT_LOW_SPEED_TIME, 30L);
  curl.set(CURLOPT_WRITEFUNCTION, &take_bytes);
  curl.set(CURLOPT_WRITEDATA, &transfer);
  curl.set(CURLOPT_XFERINFOFUNCTION, &notice_cancelling);
  curl.set(CURLOPT_NOPROGRESS, 0L);
  if (static const std::string path = certificates(); !path.empty()) curl.set(CURLOPT_CAINFO, path.c_str());
  if (range) curl.set(CURLOPT_RANGE, fmt("{}-{}", range->first, range->end - 1).c_str());
  if (const std::string token = is_hub(url) ? hub_token() : ""; !token.empty()) {
    curl.set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl.set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  transfer.code = curl_easy_perform(curl.get());
  if (transfer.code == CURLE_ABORTED_BY_CALLBACK) throw Cancelled();
  if (transfer.reply.was_too_long) transfer.code = CURLE_OK;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl.get(), CURLH_HEADER, -1, header)) != nullptr;)
    transfer.reply.headers[lower_case(header->name)] = header->value;
  const char* redirect = nullptr;
  curl_easy_getinfo(curl.get(), CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.redirect = redirect;
  return transfer;
}

// By hand, so that each step decides anew about the token.
Transfer transfer_through_redirects(Url url, const std::optional<Reach>& range) {
  for (int step = 0; step < kMostRedirects; ++step) {
    Transfer transfer = transfer_once(url, range);
    if (transfer.redirect.empty()) return transfer;
    const Url next(transfer.redirect);
    if (url.whole.starts_with("https:") && !next.whole.starts_with("https:"))
      fail("{} redirects from https to http", url.host);
    url = next;
  }
  fail("{} redirects without end", url.host);
}

bool may_pass(CURLcode code) {
  constexpr std::array kPassing{CURLE_PARTIAL_FILE, CURLE_GOT_NOTHING,  CURLE_RECV_ERROR,       CURLE_SEND_ERROR,
                                CURLE_HTTP2,        CURLE_HTTP2_STREAM, CURLE_SSL_CONNECT_ERROR};
  return std::ranges::find(kPassing, code) != kPassing.end();
}

void wait_cancellably(double seconds) {
  constexpr double kSlice = 0.05;
  for (int slice = 0; slice * kSlice < seconds; ++slice) {
    report_progress(0, 1);
    std::this_thread::sleep_for(std::chrono::duration<double>(kSlice));
  }
}

}  // namespace

Url::Url(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_ALLOW_SPACE); code != CURLUE_OK)
    fail("that is no URL: {}", curl_url_strerror(code));
  const auto part = [&](CURLUPart which, unsigned flags) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, flags);
    return std::string(value != nullptr ? CurlText(value, curl_free).get() : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME, 0);
  if (scheme != "http" && scheme != "https") fail("only http and https are fetched, not {}", in_quotes(scheme));
  if (!part(CURLUPART_USER, 0).empty())
    fail("a URL with a password would be kept in lists and workspaces; leave it out");
  curl_url_set(url.get(), CURLUPART_FRAGMENT, nullptr, 0);
  whole = part(CURLUPART_URL, 0);
  for (size_t space = 0; (space = whole.find(' ')) != std::string::npos;) whole.replace(space, 1, "%20");
  host = lower_case(part(CURLUPART_HOST, 0));
  origin = fmt("{}://{}:{}", scheme, host, part(CURLUPART_PORT, CURLU_DEFAULT_PORT));
  path = part(CURLUPART_PATH, 0);
}

std::string escaped(std::string_view word) {
  return CurlText(curl_easy_escape(nullptr, std::string(word).c_str(), 0), curl_free).get();
}

std::string unescaped(std::string_view text) {
  return CurlText(curl_easy_unescape(nullptr, std::string(text).c_str(), 0, nullptr), curl_free).get();
}

std::string Reply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Reply fetch(const Request& request) {
  const Url url(request.url);
  if (is_hub(url) && is_hub_offline()) fail("this part of it is in no cache, and HF_HUB_OFFLINE is set");
  for (int tries = 1;; ++tries) {
    const bool takes_shortcut = tries == 1 && !request.shortcut.empty();
    Transfer transfer = transfer_through_redirects(takes_shortcut ? Url(request.shortcut) : url, request.range);
    Reply& reply = transfer.reply;
    const std::string host = Url(reply.url).host;
    if (reply.status == 206 && !reply.body.empty()) return std::move(reply);
    double wait = 0.1 * (1 << tries);
    if (transfer.code != CURLE_OK) {
      if (!may_pass(transfer.code)) fail("cannot reach {}: {}", host, curl_easy_strerror(transfer.code));
      if (tries == kMostTries) fail("the connection to {} keeps dropping: {}", host, curl_easy_strerror(transfer.code));
    } else if (reply.status == 429 || reply.status == 408 || reply.status >= 500) {
      const std::optional<int64_t> asked = parse_integer(reply.header("retry-after"));
      if (tries == kMostTries || asked > kLongestWaitSeconds) {
        fail("{} {} ({}); try again {}", host, reply.status == 429 ? "has had too many requests" : "is failing",
             reply.status, asked > 0 ? "in " + counted(asked.value_or(0), "second") : "later");
      }
      wait = std::max(wait, static_cast<double>(asked.value_or(0)));
    } else {
      const bool may_have_expired = reply.url != url.whole && reply.status >= 400 && reply.status != 416;
      if (!may_have_expired || tries > 2 || !reply.header("x-error-code").empty()) return std::move(reply);
      wait = 0;
    }
    wait_cancellably(wait);
  }
}

}  // namespace tensorloupe::remote
