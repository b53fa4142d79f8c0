#include "platform/system.hpp"

#ifdef SLUICE_WINDOWS

#include "platform/wait.hpp"
#include "platform/windows.hpp"

#include <algorithm>

namespace sluice::detail::platform {

// The system's timeout follows a coarser clock than the steady one, and may end a little early.
bool wait_while_zero(std::atomic<std::uint32_t>& word, std::chrono::steady_clock::time_point deadline) noexcept {
    using namespace std::chrono;
    const steady_clock::time_point now = steady_clock::now();
    const milliseconds left = ceil<milliseconds>(std::clamp(deadline, now, now + hours(24)) - now);
    std::uint32_t zero = 0;
    return WaitOnAddress(&word, &zero, sizeof zero, static_cast<DWORD>(left.count())) || steady_clock::now() < deadline;
}

void wake_waiter(std::atomic<std::uint32_t>& word) noexcept {
    WakeByAddressSingle(&word);
}

// The only means is timeBeginPeriod(), which costs the whole process power, and so is the program's to call.
void make_waits_punctual() noexcept {}

long coarse_clock_tick() noexcept {
    return static_cast<long>(GetTickCount());
}

} // namespace sluice::detail::platform

#endif
