#pragma once

// Starting threads, and what a thread can learn about itself.

#include "platform/cpus.hpp"
#include "platform/thread.hpp"

#include <thread>
#include <utility>

namespace sluice::detail {

// A joinable thread. std::thread cannot be given a stack size, but it is what a user's thread factory returns, so this
// holds either kind. It must be joined or detached before it is destroyed.
class os_thread {
public:
    os_thread() noexcept = default;
    explicit os_thread(std::thread thread) noexcept : standard_(std::move(thread)) {}
    explicit os_thread(platform::thread_handle thread) noexcept : native_(thread) {}
    os_thread(os_thread&& other) noexcept { *this = std::move(other); }
    os_thread& operator=(os_thread&& other) noexcept;
    ~os_thread();

    bool joinable() const noexcept { return native_ || standard_.joinable(); }
    // Joins it, if there is one. A thread that calls this on itself is detached instead.
    void join() noexcept;
    void detach() noexcept;

private:
    std::thread standard_;
    std::optional<platform::thread_handle> native_;
};

// Starts the threads of one pool. They get the CPU affinity of the thread that made the launcher, whoever starts them.
class thread_launcher {
public:
    using factory = std::function<std::thread(std::string, std::function<void()>)>;

    // A `stack_size` of 0 is the default. Throws std::invalid_argument if it is too small for a thread.
    explicit thread_launcher(std::size_t stack_size = 0);

    // Throws std::system_error if the thread cannot start. If there is a factory of the user's, that makes the thread,
    // or may return none. A name or an affinity that it gives is kept.
    os_thread start(const std::string& name, std::function<void()> body, const factory& make = {}) const;

private:
    std::size_t stack_size_;
    platform::cpu_mask cpus_{};
    platform::signal_mask blocked_signals_{};
};

// Starts a thread that works for Sluice itself. It blocks every signal but faults, and may run on any CPU of the
// process.
os_thread start_helper_thread(const std::string& name, std::function<void()> body);

enum class stack_state {
    roomy,  // at least half of the thread's own stack is free
    deep,   // less than half is
    foreign // the caller runs on some other stack, such as that of asio::spawn
};

stack_state current_stack_state() noexcept;

// On a thread that has called the first, the second says whether it is now inside std::exit(). It is always false
// without platform::exit_begins_with_thread_locals.
void watch_for_exit() noexcept;
bool is_exiting() noexcept;

} // namespace sluice::detail
