#include "platform/system.hpp"

#ifdef SLUICE_WINDOWS

#include "platform/thread_start.hpp"
#include "platform/windows.hpp"

#include <bit>
#include <cerrno>
#include <limits>
#include <memory>
#include <system_error>

namespace sluice::detail::platform {
namespace {

constinit thread_local std::optional<stack_range> first_stack; // of a thread of start_thread()

unsigned WINAPI run_thread(void* start) {
    first_stack = stack_of_this_thread();
    run_started_thread(std::unique_ptr<thread_start>(static_cast<thread_start*>(start)));
    return 0;
}

using wide_name = std::array<wchar_t, std::tuple_size_v<thread_name>>;

} // namespace

// The system's default is the program's, which the linker sets to a megabyte or two.
thread_handle start_thread(std::string_view name, std::size_t stack_size, std::function<void()> body) {
    auto start = std::make_unique<thread_start>(thread_start{shortened(name), std::move(body)});
    errno = EINVAL;
    const std::uintptr_t thread = stack_size > std::numeric_limits<unsigned>::max()
                                      ? 0
                                      : _beginthreadex(nullptr, static_cast<unsigned>(stack_size), run_thread,
                                                       start.get(), STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
    if (thread == 0)
        throw std::system_error(errno, std::generic_category(), "sluice: a thread could not start");
    static_cast<void>(start.release()); // the thread owns it now
    return thread_handle{thread};
}

std::size_t least_stack_size() noexcept {
    return std::size_t{64} << 10; // the unit in which address space is reserved
}

bool is_this_thread(thread_handle thread) noexcept {
    return GetThreadId(std::bit_cast<HANDLE>(thread)) == GetCurrentThreadId();
}

void join(thread_handle thread) noexcept {
    WaitForSingleObject(std::bit_cast<HANDLE>(thread), INFINITE);
    detach(thread);
}

void detach(thread_handle thread) noexcept {
    CloseHandle(std::bit_cast<HANDLE>(thread));
}

thread_name name_of_this_thread() noexcept {
    thread_name text{};
    if (wchar_t* wide = nullptr; SUCCEEDED(GetThreadDescription(GetCurrentThread(), &wide))) {
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text.data(), static_cast<int>(text.size() - 1), nullptr, nullptr);
        LocalFree(wide);
    }
    return text;
}

void name_this_thread(std::string_view name) noexcept {
    wide_name wide{};
    MultiByteToWideChar(CP_UTF8, 0, shortened(name).data(), -1, wide.data(), static_cast<int>(wide.size()));
    SetThreadDescription(GetCurrentThread(), wide.data());
}

// The limits are those of the stack that is in use, so a later answer could be a stackful coroutine's.
std::optional<stack_range> stack_of_this_thread() noexcept {
    if (first_stack)
        return first_stack;
    ULONG_PTR bottom = 0;
    ULONG_PTR top = 0;
    GetCurrentThreadStackLimits(&bottom, &top);
    return stack_range{bottom, top - bottom};
}

signal_mask blocked_signals() noexcept {
    return {};
}

void set_blocked_signals(const signal_mask&) noexcept {}

signal_mask all_signals_but_faults() noexcept {
    return {};
}

std::uint64_t process_id() noexcept {
    return GetCurrentProcessId();
}

} // namespace sluice::detail::platform

#endif
