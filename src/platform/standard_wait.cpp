#include "platform/system.hpp"

#if defined(SLUICE_POSIX) && !defined(SLUICE_LINUX_CALLS)

#include "platform/wait.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>

namespace sluice::detail::platform {
namespace {

// std::atomic::wait has no deadline. So the words share some condition variables, and a waiter that is woken for
// another's word returns early.
struct waiting_room {
    std::mutex mutex;
    std::condition_variable changed;
};

waiting_room& room_for(const void* word) noexcept {
    // They are never destroyed, as workers may be asleep at exit. Their number is a prime, as addresses are regular.
    static union rooms {
        rooms() noexcept : all() {}
        ~rooms() {} // NOLINT(modernize-use-equals-default): that would delete it
        std::array<waiting_room, 251> all;
    } shared;
    return shared.all[reinterpret_cast<std::uintptr_t>(word) % shared.all.size()];
}

} // namespace

bool wait_while_zero(std::atomic<std::uint32_t>& word, std::chrono::steady_clock::time_point deadline) noexcept {
    using std::chrono::steady_clock;
    waiting_room& room = room_for(&word);
    std::unique_lock lock(room.mutex);
    if (word.load() != 0)
        return true;
    // Some libraries convert a deadline to the system's clock, and a distant one would overflow.
    const steady_clock::time_point now = steady_clock::now();
    room.changed.wait_until(lock, std::clamp(deadline, now, now + std::chrono::hours(24)));
    return steady_clock::now() < deadline;
}

// A waiter that saw zero holds the mutex until it sleeps, so taking that here is enough to be heard.
void wake_waiter(std::atomic<std::uint32_t>& word) noexcept {
    waiting_room& room = room_for(&word);
    room.mutex.lock();
    room.mutex.unlock();
    room.changed.notify_all();
}

void make_waits_punctual() noexcept {}

long coarse_clock_tick() noexcept {
    return static_cast<long>(std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(4));
}

} // namespace sluice::detail::platform

#endif
