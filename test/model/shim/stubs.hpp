#pragma once

#include <functional>

namespace model {

// Gets the body of each thread that the library starts, for a check to run as one of its actors.
inline void (*on_thread_start)(std::function<void()> body) = nullptr;

} // namespace model
