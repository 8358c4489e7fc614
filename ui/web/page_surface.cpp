#include "ui/web/page_surface.h"

#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe::embedded {
std::string_view page_markup();
std::string_view painter_script();
std::string_view gestures_script();
std::string_view input_script();
std::string_view link_script();
std::string_view heatmap_vertex_shader();
std::string_view heatmap_fragment_shader();
}  // namespace tensorloupe::embedded

namespace tensorloupe::ui {
namespace {

// Enough to fill 20 Mbit/s at 70 ms. More would only queue up before the answer to the next gesture.
constexpr int64_t kMostBytesOnTheirWay = 176 << 10;
constexpr int64_t kLargestDownload = int64_t{512} << 20;

const std::string& script_key() {
  static const std::string key = random_secret();
  return key;
}

std::string whole_page() {
  using namespace embedded;
  const std::string shaders = dump_json({{"vertex", heatmap_vertex_shader()}, {"fragment", heatmap_fragment_shader()}});
  std::string page(page_markup());
  page.replace(page.find("<style>"), 7, fmt("<style nonce=\"{}\">", script_key()));
  return page + fmt("<script type=\"module\" nonce=\"{}\">\nconst heatmapShaders = {};\n{}{}{}{}</script>\n",
                    script_key(), shaders, painter_script(), gestures_script(), input_script(), link_script());
}

}  // namespace

PageSurface::PageSurface(int port)
    : server_(port, whole_page(), script_key(), [this](Server::Event event) {
        const std::scoped_lock lock(mutex_);
        events_.push_back(std::move(event));
        has_news_.notify_one();
      }) {}

void PageSurface::wake() {
  const std::scoped_lock lock(mutex_);
  is_woken_ = true;
  has_news_.notify_one();
}

bool PageSurface::handle(const Server::Event& event) {
  if (event.kind == Server::Event::Kind::joined || (event.kind == Server::Event::Kind::left && event.page == page_)) {
    page_ = event.kind == Server::Event::Kind::joined ? event.page : 0;
    left_at_ = Clock::now();
    bytes_sent_ = bytes_received_ = 0;
    knows_size_ = false;
    stream_.start_over();
    input_.start_over();
    return true;
  }
  if (event.kind != Server::Event::Kind::message || event.page != page_) return false;
  try {
    const Json message = parse_json(event.text);
    if (message.contains("received")) {
      bytes_received_ = std::clamp<int64_t>(message["received"], 0, bytes_sent_);
      return false;
    }
    input_.take(message);
    knows_size_ = knows_size_ || message["type"] == "size";
    return true;
  } catch (const std::exception&) {
    return false;  // Our page sends no such thing.
  }
}

void PageSurface::wait_for_events(std::optional<double> seconds) {
  // With no page, the owner may want to give up.
  constexpr double kPatienceAlone = 5;
  constexpr double kDay = 86'400;
  const Clock::time_point deadline =
      Clock::now() + std::chrono::duration_cast<Clock::duration>(
                         std::chrono::duration<double>(seconds.value_or(page_ == 0 ? kPatienceAlone : kDay)));
  for (bool is_due = false; !is_due;) {
    std::unique_lock lock(mutex_);
    is_due = !has_news_.wait_until(lock, deadline, [&] { return is_woken_ || !events_.empty(); });
    is_due = std::exchange(is_woken_, false) || is_due;
    const std::vector<Server::Event> events = std::exchange(events_, {});
    lock.unlock();
    for (const Server::Event& event : events) is_due = handle(event) || is_due;
    if (owes_frame_) {
      is_due = is_due || has_room();
    } else if (!is_due || !has_queued_input()) {
      send_tiles();
    }
    // Running programs are asked for more at the end of a frame.
    if (has_fallen_behind_ && keeps_up()) {
      has_fallen_behind_ = false;
      is_due = true;
    }
  }
}

void PageSurface::prepare_frame() {
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {static_cast<float>(input_.size.width), static_cast<float>(input_.size.height)};
  const Clock::time_point before = std::exchange(last_frame_, Clock::now());
  io.DeltaTime = std::max(std::chrono::duration<float>(last_frame_ - before).count(), 1e-5F);
  stream_.begin_frame();
}

bool PageSurface::has_room() const { return knows_size_ && bytes_sent_ - bytes_received_ < kMostBytesOnTheirWay; }

void PageSurface::send(std::string bytes) {
  bytes_sent_ += std::ssize(bytes);
  server_.send(page_, std::move(bytes));
}

// They leave room for a frame.
void PageSurface::send_tiles() {
  constexpr int64_t kRoomForFrame = 24 << 10;
  while (knows_size_ && bytes_sent_ - bytes_received_ < kMostBytesOnTheirWay - kRoomForFrame) {
    std::optional<std::string> packet = stream_.tile_packet();
    if (!packet) return;
    send(std::move(*packet));
  }
}

void PageSurface::paint(bool is_final) {
  stream_.take_font_updates();
  const int64_t handled = input_.last_handled();
  owes_frame_ = !has_room();
  if (!owes_frame_) {
    if (const std::optional<std::string> text = input_.take_copied()) {
      Packet packet;
      packet.add({{"kind", "clipboard"}}, *text);
      send(packet.sealed(Json::object()));
    }
    const Json header{
        {"title", title_}, {"cursor", ImGui::GetMouseCursor()}, {"handled", handled}, {"isFinal", is_final}};
    if (std::optional<std::string> packet = stream_.frame_packet(header)) send(std::move(*packet));
    send_tiles();
  }
  has_fallen_behind_ = !keeps_up();
}

void PageSurface::hand_over(const std::filesystem::path& exported) {
  const InputFile file(exported);
  if (file.size() > kLargestDownload) fail("It is too large for the browser to download from here.");
  Packet packet;
  packet.add({{"kind", "download"}, {"name", exported.filename().string()}}, file.read_text(0, file.size()));
  send(packet.sealed(Json::object()));
}

}  // namespace tensorloupe::ui
