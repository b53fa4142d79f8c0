#pragma once

// The system's threads and processes.

#include "platform/system.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace sluice::detail::platform {

enum class thread_handle : std::uintptr_t {};

// A task that is run by another's wait is sure of only half a stack. musl's default is 128 KiB and macOS's 512 KiB,
// which would leave it too little, and would soon end the nesting.
inline constexpr std::size_t least_default_stack_size = std::size_t{1} << 20;

// A `stack_size` of 0 is the system's, or the above if that is more. Throws std::system_error if the thread cannot
// start.
thread_handle start_thread(std::string_view name, std::size_t stack_size, std::function<void()> body);
std::size_t least_stack_size() noexcept;
bool is_this_thread(thread_handle thread) noexcept;
void join(thread_handle thread) noexcept;
void detach(thread_handle thread) noexcept;

// Names are in UTF-8. The system may shorten one.
using thread_name = std::array<char, 64>;
thread_name name_of_this_thread() noexcept;
void name_this_thread(std::string_view name) noexcept;

// Has the calling thread call `f` as it ends, while its thread_local variables exist; every call must pass the same
// one. It returns false if it cannot, where registering a thread_local's destructor would abort the process.
bool call_at_thread_end(void (*f)() noexcept) noexcept;

// Whether exit() destroys its thread's thread_local objects before any static one, as the standard says. With musl and
// with MinGW it does not.
#if defined(__GLIBC__) || defined(SLUICE_MACOS) || defined(SLUICE_FREEBSD)
inline constexpr bool exit_begins_with_thread_locals = true;
#else
inline constexpr bool exit_begins_with_thread_locals = false;
#endif

struct stack_range {
    std::uintptr_t bottom;
    std::size_t size;
};
// It may need memory, so a later call may succeed where one has failed.
std::optional<stack_range> stack_of_this_thread() noexcept;

// A new thread inherits its creator's. Windows has none.
using signal_mask = std::array<std::uint64_t, 16>;
signal_mask blocked_signals() noexcept;
void set_blocked_signals(const signal_mask& blocked) noexcept;
// A fault is delivered to the thread that made it. If that blocks it, the process dies without its handler.
signal_mask all_signals_but_faults() noexcept;

// It differs in a forked child.
std::uint64_t process_id() noexcept;

} // namespace sluice::detail::platform
