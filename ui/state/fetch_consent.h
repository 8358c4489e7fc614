#pragma once

#include <map>

#include "core/viewing/activity.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// Work on a whole model that is on a server waits until the user has seen how much it fetches.
class FetchConsent {
 public:
  // 0 if the activity may go ahead.
  int64_t bytes_awaiting(const Session& session, Activity activity);
  // In the place of the tab's contents.
  void draw_offer(const Session& session, Activity activity);

 private:
  std::map<std::filesystem::path, int64_t> awaiting_;  // By source.
};

}  // namespace tensorloupe::ui
