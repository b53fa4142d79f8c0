#pragma once

// What the threads of start_thread() do on every system.

#include "platform/thread.hpp"

#include <memory>

namespace sluice::detail::platform {

struct thread_start {
    thread_name name;
    std::function<void()> body;
};

// Names the calling thread, since macOS lets no other do so, and runs its body.
void run_started_thread(std::unique_ptr<thread_start> start) noexcept;

// Cuts `name` to at most `limit` bytes. It loses its middle, since the number at its end tells the workers apart.
thread_name shortened(std::string_view name, std::size_t limit = std::tuple_size_v<thread_name> - 1) noexcept;

} // namespace sluice::detail::platform
