#include "ui/web/server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <deque>
#include <thread>

#include "core/base/system.h"
#include "core/base/text.h"

// The only file that includes Boost, which is slow to compile.
namespace tensorloupe::ui {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using asio::ip::tcp;
using Request = http::request<http::empty_body>;
using Steady = std::chrono::steady_clock;

constexpr size_t kLongestMessage = size_t{16} << 20;  // A pasted table.
constexpr int kMostMessagesEachSecond = 2000;
constexpr int kMostCallers = 128;
constexpr auto kTimeToAsk = std::chrono::seconds(10);
// The page knows these.
constexpr uint16_t kTakenOver = 4000;
constexpr uint16_t kEnded = 4001;

bool equal_in_constant_time(std::string_view given, std::string_view secret) {
  volatile unsigned difference = given.size() == secret.size() ? 0 : 1;
  for (size_t i = 0; i < secret.size(); ++i)
    difference = difference | static_cast<unsigned char>(secret[i] ^ (i < given.size() ? given[i] : '\0'));
  return difference == 0;
}

// Any port, since ssh may forward another. Any other name could be a stranger's that resolves to here.
bool names_loopback(std::string_view host) {
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && parse_integer(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

// Empty if it may come in.
std::string_view objection_to(const Request& request, std::string_view token) {
  constexpr std::string_view kStart = "/?token=";
  const std::string_view target = request.target();
  const std::string_view host = request[http::field::host];
  const std::string_view origin = request[http::field::origin];
  if (request.count(http::field::host) != 1 || !names_loopback(host))
    return "Open it as 127.0.0.1 or localhost. From another machine, forward the port with ssh -L.";
  if ((!origin.empty() || websocket::is_upgrade(request)) && origin != fmt("http://{}", host))
    return "Other sites may not use this window.";
  if (request.method() != http::verb::get || !target.starts_with(kStart) ||
      !equal_in_constant_time(target.substr(kStart.size()), token))
    return "The token is missing or wrong. Open the whole address that Tensorloupe printed.";
  return {};
}

class Page : public std::enable_shared_from_this<Page> {
 public:
  Page(tcp::socket socket, uint64_t number, const std::function<void(Server::Event)>& on_event)
      : socket_(std::move(socket)), number_(number), on_event_(on_event) {
    // No pings: a page that has gone without a word is simply replaced by the next.
    socket_.set_option(websocket::stream_base::timeout{kTimeToAsk, websocket::stream_base::none(), false});
    socket_.read_message_max(kLongestMessage);
    socket_.binary(true);
    socket_.auto_fragment(false);
  }

  uint64_t number() const { return number_; }

  void accept(const Request& request, std::function<void(std::shared_ptr<Page>)> on_open) {
    socket_.async_accept(request, [self = shared_from_this(), on_open = std::move(on_open)](beast::error_code error) {
      if (error) return;
      on_open(self);
      self->read();
    });
  }

  void send(std::string bytes) {
    if (is_closed_) return;
    outbox_.push_back(std::move(bytes));
    if (outbox_.size() == 1) write();
  }

  void close(uint16_t code) {
    if (std::exchange(is_closed_, true)) return;
    on_event_({Server::Event::Kind::left, number_});
    socket_.async_close(code, [self = shared_from_this()](beast::error_code) {});
  }

 private:
  bool is_flooding(size_t bytes) {
    if (Steady::now() - second_began_ > std::chrono::seconds(1))
      std::tie(second_began_, messages_, bytes_) = std::tuple(Steady::now(), 0, size_t{0});
    return ++messages_ > kMostMessagesEachSecond || (bytes_ += bytes) > 2 * kLongestMessage;
  }

  void read() {
    socket_.async_read(inbox_, [self = shared_from_this()](beast::error_code error, size_t bytes) {
      if (error || self->is_closed_ || self->is_flooding(bytes)) return self->close(websocket::policy_error);
      self->on_event_({Server::Event::Kind::message, self->number_, beast::buffers_to_string(self->inbox_.data())});
      self->inbox_.clear();
      self->read();
    });
  }

  void write() {
    socket_.async_write(asio::buffer(outbox_.front()), [self = shared_from_this()](beast::error_code error, size_t) {
      self->outbox_.pop_front();
      if (error) self->close(websocket::going_away);
      if (!self->is_closed_ && !self->outbox_.empty()) self->write();
    });
  }

  websocket::stream<tcp::socket, false> socket_;
  uint64_t number_;
  const std::function<void(Server::Event)>& on_event_;
  beast::flat_buffer inbox_;
  std::deque<std::string> outbox_;
  bool is_closed_ = false;
  Steady::time_point second_began_;
  int messages_ = 0;
  size_t bytes_ = 0;
};

// A connection that has not shown the token yet.
struct Caller {
  explicit Caller(tcp::socket socket) : stream(std::move(socket)) {}

  beast::tcp_stream stream;
  beast::flat_buffer buffer;
  http::request_parser<http::empty_body> parser;
  http::response<http::string_body> response;
};

}  // namespace

class Server::Listener {
 public:
  Listener(int port, std::string markup, const std::string& script_key, std::function<void(Event)> on_event)
      : markup_(std::move(markup)),
        policy_(
            fmt("default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; img-src data:",
                script_key)),
        on_event_(std::move(on_event)),
        acceptor_(io_, {asio::ip::address_v4::loopback(), static_cast<uint16_t>(port)}),
        url_(fmt("http://127.0.0.1:{}/?token={}", acceptor_.local_endpoint().port(), token_)) {
    accept();
    thread_ = std::jthread([this] {
      io_.run();
      // The page is told that this is the end, if that is quick.
      io_.restart();
      acceptor_.close();
      if (page_) page_->close(kEnded);
      io_.run_for(std::chrono::milliseconds(200));
    });
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { io_.stop(); }

  const std::string& url() const { return url_; }

  void send(uint64_t page, std::string bytes) {
    asio::post(io_, [this, page, bytes = std::move(bytes)]() mutable {
      if (page_ && page_->number() == page) page_->send(std::move(bytes));
    });
  }

 private:
  void accept() {
    acceptor_.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (!error) listen_to(std::make_shared<Caller>(std::move(socket)));
      accept();
    });
  }

  // The oldest gives way, so that silent callers cannot keep the user out.
  void listen_to(const std::shared_ptr<Caller>& caller) {
    callers_.push_back(caller);
    if (callers_.size() > kMostCallers) {
      if (const std::shared_ptr<Caller> oldest = callers_.front().lock()) oldest->stream.close();
      callers_.pop_front();
    }
    caller->parser.header_limit(1 << 16);  // Every local server's cookies come along.
    caller->stream.expires_after(kTimeToAsk);
    http::async_read(caller->stream, caller->buffer, caller->parser, [this, caller](beast::error_code error, size_t) {
      if (!error) answer(caller);
    });
  }

  void answer(const std::shared_ptr<Caller>& caller) {
    const Request& request = caller->parser.get();
    const std::string_view objection = objection_to(request, token_);
    if (objection.empty() && websocket::is_upgrade(request)) {
      tcp::socket socket = caller->stream.release_socket();
      beast::error_code only_slower;
      std::ignore = socket.set_option(tcp::no_delay(true), only_slower);
      std::make_shared<Page>(std::move(socket), ++pages_, on_event_)
          ->accept(request, [this](std::shared_ptr<Page> page) {
            if (page_) page_->close(kTakenOver);
            page_ = std::move(page);
            on_event_({Event::Kind::joined, page_->number()});
          });
      return;
    }
    http::response<http::string_body>& response = caller->response;
    response.result(objection.empty() ? http::status::ok : http::status::forbidden);
    response.set(http::field::content_type, objection.empty() ? "text/html; charset=utf-8" : "text/plain");
    response.set(http::field::cache_control, "no-store");
    response.set("Content-Security-Policy", objection.empty() ? policy_ : "default-src 'none'");
    response.set("Referrer-Policy", "same-origin");
    response.set("X-Content-Type-Options", "nosniff");
    response.keep_alive(false);
    response.body() = objection.empty() ? markup_ : fmt("{}\n", objection);
    response.prepare_payload();
    http::async_write(caller->stream, response, [caller](beast::error_code, size_t) {});
  }

  std::string token_ = random_secret();
  std::string markup_;
  std::string policy_;
  std::function<void(Event)> on_event_;
  asio::io_context io_;
  tcp::acceptor acceptor_;
  std::string url_;
  std::deque<std::weak_ptr<Caller>> callers_;
  std::shared_ptr<Page> page_;
  uint64_t pages_ = 0;
  std::jthread thread_;
};

Server::Server(int port, std::string markup, const std::string& script_key, std::function<void(Event)> on_event) {
  try {
    listener_ = std::make_unique<Listener>(port, std::move(markup), script_key, std::move(on_event));
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on port {}: {}", port, error.code().message());
  }
}

Server::~Server() = default;

const std::string& Server::url() const { return listener_->url(); }

void Server::send(uint64_t page, std::string bytes) { listener_->send(page, std::move(bytes)); }

}  // namespace tensorloupe::ui
