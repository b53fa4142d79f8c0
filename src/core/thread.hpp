#pragma once

// Starting threads, and what a thread can learn about its own stack.

#include <array>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include <pthread.h>
#include <sched.h>

namespace sluice::detail {

// A joinable thread. std::thread cannot be given a stack size, but it is what a user's thread factory returns, so this
// holds either kind. It must be joined or detached before it is destroyed.
class os_thread {
public:
    os_thread() noexcept = default;
    explicit os_thread(std::thread thread) noexcept : standard_(std::move(thread)) {}
    explicit os_thread(pthread_t thread) noexcept : native_(thread) {}
    os_thread(os_thread&& other) noexcept;
    os_thread& operator=(os_thread&& other) noexcept;
    ~os_thread();

    bool joinable() const noexcept { return native_ || standard_.joinable(); }
    // Joins it, if there is one. A thread that calls this on itself is detached instead.
    void join() noexcept;
    void detach() noexcept;

private:
    std::thread standard_;
    std::optional<pthread_t> native_;
};

// A set of CPUs, with room for the 8192 that Linux can have.
using cpu_mask = std::array<cpu_set_t, 8>;

// Starts the threads of one pool. They get the CPU affinity of the thread that made the launcher, whoever starts them.
class thread_launcher {
public:
    using factory = std::function<std::thread(std::string, std::function<void()>)>;

    // A `stack_size` of 0 is the system's. Throws std::invalid_argument if it is too small for a thread.
    explicit thread_launcher(std::size_t stack_size = 0);

    // Throws std::system_error if the thread cannot start.
    os_thread start(const std::string& name, std::function<void()> body) const;
    // The same through the user's factory, which may return no thread. A name or an affinity that it gives is kept.
    os_thread start(const factory& make, const std::string& name, std::function<void()> body) const;

private:
    class inheritance;

    std::size_t stack_size_;
    cpu_mask cpus_{};
    sigset_t blocked_signals_{};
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

} // namespace sluice::detail
