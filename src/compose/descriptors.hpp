#pragma once

#include <cstddef>

namespace sluice::detail {

// How many more descriptors the process may open, at least. It stops counting at some thousands.
std::size_t spare_descriptors();

} // namespace sluice::detail
