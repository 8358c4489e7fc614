#pragma once

#include <filesystem>
#include <string>

// A window in a browser leaves its address beside its socket, in the folder that only this user can enter.
namespace tensorloupe::link {

// Before it listens. A desktop window gives "", which clears what an earlier one left.
void publish_page_address(const std::string& url);
std::string published_page_address(const std::filesystem::path& socket);

// How to reach it from another machine.
std::string forwarding_advice(const std::string& url);

}  // namespace tensorloupe::link
