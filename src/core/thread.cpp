#include "core/thread.hpp"

#include "core/scope.hpp"

#include <sluice/error.hpp>

#include <boost/assert.hpp>

#include <memory>
#include <mutex>

namespace sluice::detail {
namespace {

constinit thread_local bool is_helper_thread = false;
constinit thread_local bool has_begun_to_exit = false;
// Where the stack of one of Sluice's threads begins. What lies above it, such as thread-local storage, is not stack.
constinit thread_local std::uintptr_t first_frame = 0;

// Starts a thread by `create(entry)`. The thread is held back until that has returned, as a factory may yet name it.
template <class Create>
os_thread start_held_back(std::function<void()> body, Create create) {
    const auto start = std::make_shared<std::pair<std::mutex, std::function<void()>>>();
    start->second = std::move(body);
    const std::lock_guard setting_up(start->first);
    return os_thread(create([start] {
        first_frame = stack_position();
        start->first.lock();
        start->first.unlock();
        std::exchange(start->second, nullptr)();
    }));
}

os_thread start_native(const std::string& name, std::size_t stack_size, std::function<void()> body) {
    return start_held_back(std::move(body),
                           [&](auto entry) { return platform::start_thread(name, stack_size, entry); });
}

} // namespace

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
    if ((native_ && platform::is_this_thread(*native_)) || standard_.get_id() == std::this_thread::get_id())
        detach();
    else if (native_)
        platform::join(*std::exchange(native_, std::nullopt));
    else if (standard_.joinable())
        standard_.join();
}

void os_thread::detach() noexcept {
    if (native_)
        platform::detach(*std::exchange(native_, std::nullopt));
    else
        standard_.detach();
}

thread_launcher::thread_launcher(std::size_t stack_size)
    : stack_size_(stack_size), cpus_(platform::affinity_of_this_thread()),
      blocked_signals_(platform::blocked_signals()) {
    if (const std::size_t least = platform::least_stack_size(); stack_size != 0 && stack_size < least)
        throw_invalid_argument("stack_size", "must be 0, or at least " + std::to_string(least) + " bytes");
}

// A new thread inherits its creator's affinity and signal mask, so the creator takes on the pool's for the moment. That
// works through any factory, and leaves the factory free to set its own. Only a helper thread's signal mask is
// replaced: a user's thread may have blocked signals on purpose since the pool was made.
os_thread thread_launcher::start(const std::string& name, std::function<void()> body, const factory& make) const {
    const platform::cpu_mask own_cpus = platform::affinity_of_this_thread();
    const auto take_on = [&](const platform::cpu_mask& cpus, const platform::signal_mask& signals) {
        if (own_cpus != cpus_)
            platform::set_affinity(cpus);
        if (is_helper_thread)
            platform::set_blocked_signals(signals);
    };
    const on_exit restore([&, own_signals = platform::blocked_signals()] { take_on(own_cpus, own_signals); });
    take_on(cpus_, blocked_signals_);
    if (!make)
        return start_native(name, stack_size_, std::move(body));

    auto named_body = [inherited = platform::name_of_this_thread(), name, body = std::move(body)] {
        if (const platform::thread_name own = platform::name_of_this_thread(); own == inherited || own[0] == '\0')
            platform::name_this_thread(name);
        body();
    };
    return start_held_back(std::move(named_body), [&](auto entry) { return make(name, entry); });
}

os_thread start_helper_thread(const std::string& name, std::function<void()> body) {
    const on_exit restore([own = platform::blocked_signals()] { platform::set_blocked_signals(own); });
    platform::set_blocked_signals(platform::all_signals_but_faults());
    return start_native(name, 0, [body = std::move(body)] {
        is_helper_thread = true;
        platform::set_affinity(platform::affinity_of_process());
        body();
    });
}

stack_state current_stack_state() noexcept {
    constinit thread_local std::optional<platform::stack_range> stack;
    if (!stack && !(stack = platform::stack_of_this_thread()))
        return stack_state::foreign;
    const std::uintptr_t free = stack_position() - stack->bottom;
    if (free > stack->size)
        return stack_state::foreign;
    const auto usable = std::min<std::uintptr_t>(stack->size, first_frame - stack->bottom);
    return free >= usable / 2 ? stack_state::roomy : stack_state::deep;
}

void watch_for_exit() noexcept {
    if constexpr (platform::exit_begins_with_thread_locals) {
        thread_local const on_exit note([] { has_begun_to_exit = true; });
    }
}

bool is_exiting() noexcept {
    return has_begun_to_exit;
}

} // namespace sluice::detail
