#pragma once

#include "core/base/remote_files.h"

namespace tensorloupe::remote {

// From the Hub's cache if it is there. Otherwise by ranges, which are kept.
std::shared_ptr<IndirectBytes> open_remote_file(const StandIn& stand_in);
// Fetches the beginning of a file that is not on the Hub, which tells its version.
StandIn stand_in_for_url(const std::string& url);

}  // namespace tensorloupe::remote
