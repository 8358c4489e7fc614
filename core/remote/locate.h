#pragma once

namespace tensorloupe::remote {

// From then on, an address works wherever a path does.
void allow_fetching();

}  // namespace tensorloupe::remote
