#include "core/thread.hpp"

#include <sluice/detail/throw.hpp>

#include <boost/assert.hpp>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>

#include <unistd.h>

namespace sluice::detail {
namespace {

constinit thread_local bool is_helper_thread = false;
// Where the stack of one of Sluice's threads begins. What lies above it, such as thread-local storage, is not stack.
constinit thread_local const void* first_frame = nullptr;

using thread_name = std::array<char, 16>;

// Linux keeps 15 bytes. A longer name loses its middle, since the number at its end tells the workers apart.
thread_name shorten(std::string_view name) noexcept {
    thread_name text{};
    const std::size_t dash = name.rfind('-');
    const std::string_view number = dash != name.npos && name.size() - dash < 8 ? name.substr(dash) : "";
    std::size_t head = std::min(name.size(), text.size() - 1) - number.size();
    while (head > 0 && head < name.size() && (name[head] & 0xC0) == 0x80) // not in the middle of a UTF-8 character
        --head;
    number.copy(text.data() + name.copy(text.data(), head), number.size());
    return text;
}

thread_name own_name() noexcept {
    thread_name text{};
    pthread_getname_np(pthread_self(), text.data(), text.size());
    return text;
}

cpu_mask affinity_of(pid_t thread) noexcept {
    cpu_mask cpus{};
    sched_getaffinity(thread, sizeof cpus, cpus.data());
    return cpus;
}

void set_own_affinity(const cpu_mask& cpus) noexcept {
    sched_setaffinity(0, sizeof cpus, cpus.data()); // if those CPUs have been taken away, any others will do
}

class scoped_signal_mask {
public:
    explicit scoped_signal_mask(const sigset_t& blocked) noexcept { pthread_sigmask(SIG_SETMASK, &blocked, &saved_); }
    scoped_signal_mask(const scoped_signal_mask&) = delete;
    ~scoped_signal_mask() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

private:
    sigset_t saved_{};
};

// Holds a new thread back until its creator has finished setting it up.
struct thread_start {
    void run() {
        first_frame = __builtin_frame_address(0);
        setting_up.lock();
        setting_up.unlock();
        std::exchange(body, nullptr)();
    }

    std::mutex setting_up;
    std::function<void()> body;
};

os_thread create_thread(const std::string& name, std::size_t stack_size, std::function<void()> body) {
    using shared_start = std::shared_ptr<thread_start>;
    const auto start = std::make_shared<thread_start>();
    start->body = std::move(body);
    auto argument = std::make_unique<shared_start>(start);
    const auto entry = [](void* p) -> void* {
        (*std::unique_ptr<shared_start>(static_cast<shared_start*>(p)))->run();
        return nullptr;
    };

    const std::lock_guard lock(start->setting_up);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size != 0)
        pthread_attr_setstacksize(&attributes, stack_size);
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, entry, argument.get());
    pthread_attr_destroy(&attributes);
    if (error != 0)
        throw std::system_error(error, std::generic_category(), "sluice: a thread could not start");
    static_cast<void>(argument.release()); // the thread owns it now
    pthread_setname_np(thread, shorten(name).data());
    return os_thread(thread);
}

} // namespace

os_thread::os_thread(os_thread&& other) noexcept
    : standard_(std::move(other.standard_)), native_(std::exchange(other.native_, std::nullopt)) {}

os_thread& os_thread::operator=(os_thread&& other) noexcept {
    BOOST_ASSERT(!joinable());
    standard_ = std::move(other.standard_);
    native_ = std::exchange(other.native_, std::nullopt);
    return *this;
}

os_thread::~os_thread() {
    BOOST_ASSERT(!joinable());
}

void os_thread::join() noexcept {
    if (!joinable())
        return;
    if (pthread_equal(native_ ? *native_ : standard_.native_handle(), pthread_self()))
        detach();
    else if (native_)
        pthread_join(*std::exchange(native_, std::nullopt), nullptr);
    else
        standard_.join();
}

void os_thread::detach() noexcept {
    if (native_)
        pthread_detach(*std::exchange(native_, std::nullopt));
    else
        standard_.detach();
}

// A new thread inherits its creator's affinity and signal mask, so the creator takes on the pool's for the moment. That
// works through any factory, and leaves the factory free to set its own. Only a helper thread's signal mask is
// replaced: a user's thread may have blocked signals on purpose since the pool was made.
class thread_launcher::inheritance {
public:
    explicit inheritance(const thread_launcher& pool) noexcept
        : own_cpus_(affinity_of(0)), differs_(std::memcmp(&own_cpus_, &pool.cpus_, sizeof own_cpus_) != 0) {
        if (differs_)
            set_own_affinity(pool.cpus_);
        if (is_helper_thread)
            signals_.emplace(pool.blocked_signals_);
    }

    inheritance(const inheritance&) = delete;

    ~inheritance() {
        if (differs_)
            set_own_affinity(own_cpus_);
    }

private:
    const cpu_mask own_cpus_;
    const bool differs_;
    std::optional<scoped_signal_mask> signals_;
};

thread_launcher::thread_launcher(std::size_t stack_size) : stack_size_(stack_size), cpus_(affinity_of(0)) {
    if (const auto least = static_cast<std::size_t>(PTHREAD_STACK_MIN); stack_size != 0 && stack_size < least)
        throw_invalid_argument("stack_size", "must be 0, or at least " + std::to_string(least) + " bytes");
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked_signals_);
}

os_thread thread_launcher::start(const std::string& name, std::function<void()> body) const {
    const inheritance from_pool(*this);
    return create_thread(name, stack_size_, std::move(body));
}

os_thread thread_launcher::start(const factory& make, const std::string& name, std::function<void()> body) const {
    const auto start = std::make_shared<thread_start>();
    start->body = [inherited = own_name(), wanted = shorten(name), body = std::move(body)] {
        if (own_name() == inherited)
            pthread_setname_np(pthread_self(), wanted.data());
        body();
    };
    const inheritance from_pool(*this);
    const std::lock_guard lock(start->setting_up); // only the new thread ever waits for it
    return os_thread(make(name, [start] { start->run(); }));
}

os_thread start_helper_thread(const std::string& name, std::function<void()> body) {
    sigset_t all;
    sigfillset(&all);
    // A fault is delivered to the thread that made it. If that blocks it, the process dies without its handler.
    for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
        sigdelset(&all, fault);
    const scoped_signal_mask inherited(all);
    return create_thread(name, 0, [body = std::move(body)] {
        is_helper_thread = true;
        set_own_affinity(affinity_of(getpid()));
        body();
    });
}

stack_state current_stack_state() noexcept {
    constinit thread_local void* bottom = nullptr;
    constinit thread_local std::size_t size = 0;
    if (pthread_attr_t attributes; size == 0) {
        if (pthread_getattr_np(pthread_self(), &attributes) != 0) // it needs memory, so a later call may succeed
            return stack_state::foreign;
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
    }
    const auto room_below = [](const void* frame) {
        return reinterpret_cast<std::uintptr_t>(frame) - reinterpret_cast<std::uintptr_t>(bottom);
    };
    const std::uintptr_t free = room_below(__builtin_frame_address(0));
    if (free > size)
        return stack_state::foreign;
    return free >= std::min(size, room_below(first_frame)) / 2 ? stack_state::roomy : stack_state::deep;
}

} // namespace sluice::detail
