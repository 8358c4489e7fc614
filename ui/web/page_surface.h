#pragma once

#include <condition_variable>

#include "ui/web/frame_stream.h"
#include "ui/web/page_input.h"
#include "ui/web/server.h"

namespace tensorloupe::ui {

// The window in a browser. Everything is kept here, so a page may come and go.
class PageSurface final : public Surface {
 public:
  // With 0, any port that is free.
  explicit PageSurface(int port);

  const std::string& url() const { return server_.url(); }
  // Zero while a page is connected.
  Clock::duration time_alone() const { return page_ != 0 ? Clock::duration() : Clock::now() - left_at_; }

  float content_scale() const override { return input_.scale; }
  void set_title(const std::string& title) override { title_ = title; }
  bool keeps_up() const override { return has_room() && !input_.is_hidden && stream_.tiles_owed_in_sight() == 0; }

  void wait_for_events(std::optional<double> seconds) override;
  void wake() override;
  void paint(bool is_final) override;

  std::unique_ptr<Bitmap> make_bitmap(const Image& image) override { return stream_.make_bitmap(image); }
  std::unique_ptr<HeatmapPainter> make_heatmap_painter(Route::Kind) override { return stream_.make_heatmap_painter(); }
  void hand_over(const std::filesystem::path& exported) override;

 private:
  void prepare_frame() override;
  // Whether it calls for a frame.
  bool handle(const Server::Event& event);
  bool has_room() const;
  void send(std::string bytes);
  void send_tiles();

  FrameStream stream_;
  PageInput input_;
  std::string title_;
  Clock::time_point last_frame_ = Clock::now();
  Clock::time_point left_at_ = Clock::now();

  uint64_t page_ = 0;  // 0 if there is none.
  bool knows_size_ = false;
  int64_t bytes_sent_ = 0;
  int64_t bytes_received_ = 0;  // As the page says.
  bool owes_frame_ = false;
  bool has_fallen_behind_ = false;

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::vector<Server::Event> events_;
  bool is_woken_ = false;
  Server server_;
};

}  // namespace tensorloupe::ui
