#include "platform/system.hpp"

#ifdef SLUICE_POSIX

#include "platform/thread_start.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <climits>
#include <csignal>
#include <cstring>
#include <memory>
#include <system_error>

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef SLUICE_FREEBSD
#include <pthread_np.h>
#endif

namespace sluice::detail::platform {
namespace {

void* run_thread(void* start) {
    run_started_thread(std::unique_ptr<thread_start>(static_cast<thread_start*>(start)));
    return nullptr;
}

// macOS refuses a size that is not a whole number of pages.
int set_stack_size(pthread_attr_t& attributes, std::size_t size) noexcept {
    if (size == 0) {
        pthread_attr_getstacksize(&attributes, &size);
        size = std::max(size, least_default_stack_size);
    }
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    return pthread_attr_setstacksize(&attributes, std::max(size, (size + page - 1) / page * page));
}

signal_mask to_mask(const sigset_t& signals) noexcept {
    static_assert(sizeof signals <= sizeof(signal_mask));
    signal_mask mask{};
    std::memcpy(mask.data(), &signals, sizeof signals);
    return mask;
}

} // namespace

thread_handle start_thread(std::string_view name, std::size_t stack_size, std::function<void()> body) {
    auto start = std::make_unique<thread_start>(thread_start{shortened(name), std::move(body)});
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_t thread{};
    int error = set_stack_size(attributes, stack_size);
    if (error == 0)
        error = pthread_create(&thread, &attributes, run_thread, start.get());
    pthread_attr_destroy(&attributes);
    if (error != 0)
        throw std::system_error(error, std::generic_category(), "sluice: a thread could not start");
    static_cast<void>(start.release()); // the thread owns it now
    return std::bit_cast<thread_handle>(thread);
}

std::size_t least_stack_size() noexcept {
    return static_cast<std::size_t>(PTHREAD_STACK_MIN);
}

bool is_this_thread(thread_handle thread) noexcept {
    return pthread_equal(std::bit_cast<pthread_t>(thread), pthread_self()) != 0;
}

void join(thread_handle thread) noexcept {
    pthread_join(std::bit_cast<pthread_t>(thread), nullptr);
}

void detach(thread_handle thread) noexcept {
    pthread_detach(std::bit_cast<pthread_t>(thread));
}

thread_name name_of_this_thread() noexcept {
    thread_name text{};
    pthread_getname_np(pthread_self(), text.data(), text.size());
    return text;
}

void name_this_thread(std::string_view name) noexcept {
#if defined(SLUICE_MACOS)
    pthread_setname_np(shortened(name).data());
#elif defined(SLUICE_FREEBSD)
    pthread_setname_np(pthread_self(), shortened(name, 19).data());
#else
    pthread_setname_np(pthread_self(), shortened(name, 15).data());
#endif
}

#ifdef SLUICE_THREAD_END_HOOK
bool call_at_thread_end(void (*f)() noexcept) noexcept {
    static struct thread_key {
        // The library may be about to be unloaded, and no thread must call into it afterwards.
        ~thread_key() {
            if (exists.exchange(false))
                pthread_key_delete(key);
        }

        pthread_key_t key{};
        std::atomic<bool> exists{pthread_key_create(&key, [](void* p) { reinterpret_cast<void (*)()>(p)(); }) == 0};
    } hook;
    return hook.exists.load() && pthread_setspecific(hook.key, reinterpret_cast<void*>(f)) == 0;
}
#endif

std::optional<stack_range> stack_of_this_thread() noexcept {
#ifdef SLUICE_MACOS
    const std::size_t size = pthread_get_stacksize_np(pthread_self());
    return stack_range{reinterpret_cast<std::uintptr_t>(pthread_get_stackaddr_np(pthread_self())) - size, size};
#else
    pthread_attr_t attributes;
#ifdef SLUICE_FREEBSD
    if (pthread_attr_init(&attributes) != 0)
        return std::nullopt;
    const bool is_known = pthread_attr_get_np(pthread_self(), &attributes) == 0;
#else
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return std::nullopt;
    constexpr bool is_known = true;
#endif
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
#if defined(SLUICE_LINUX) && !defined(__GLIBC__)
    // For the main thread, musl gives only as much as the stack has grown to.
    if (rlimit limit{}; gettid() == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0) {
        const auto whole = static_cast<std::size_t>(std::min<rlim_t>(limit.rlim_cur, 8 << 20));
        return stack_range{reinterpret_cast<std::uintptr_t>(bottom) + size - whole, whole};
    }
#endif
    return is_known ? std::optional(stack_range{reinterpret_cast<std::uintptr_t>(bottom), size}) : std::nullopt;
#endif
}

signal_mask blocked_signals() noexcept {
    sigset_t blocked{};
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    return to_mask(blocked);
}

void set_blocked_signals(const signal_mask& blocked) noexcept {
    sigset_t native;
    std::memcpy(&native, blocked.data(), sizeof native);
    pthread_sigmask(SIG_SETMASK, &native, nullptr);
}

signal_mask all_signals_but_faults() noexcept {
    sigset_t all{};
    sigfillset(&all);
    for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
        sigdelset(&all, fault);
    return to_mask(all);
}

std::uint64_t process_id() noexcept {
    return static_cast<std::uint64_t>(getpid());
}

} // namespace sluice::detail::platform

#endif
