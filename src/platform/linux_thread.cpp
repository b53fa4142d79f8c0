#ifdef __linux__

#include "platform/thread.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>
#include <memory>
#include <system_error>

#include <pthread.h>
#include <unistd.h>

namespace sluice::detail::platform {
namespace {

// Linux keeps 15 bytes. A longer name loses its middle, since the number at its end tells the workers apart.
void set_name(pthread_t thread, std::string_view name) noexcept {
    std::array<char, 16> text{};
    const std::size_t dash = name.rfind('-');
    const std::string_view number = dash != name.npos && name.size() - dash < 8 ? name.substr(dash) : "";
    std::size_t head = std::min(name.size(), text.size() - 1) - number.size();
    while (head > 0 && head < name.size() && (name[head] & 0xC0) == 0x80) // not in the middle of a UTF-8 character
        --head;
    number.copy(text.data() + name.copy(text.data(), head), number.size());
    pthread_setname_np(thread, text.data());
}

} // namespace

thread_handle start_thread(std::string_view name, std::size_t stack_size, std::function<void()> body) {
    using function = std::function<void()>;
    auto argument = std::make_unique<function>(std::move(body));
    const auto entry = [](void* p) -> void* {
        (*std::unique_ptr<function>(static_cast<function*>(p)))();
        return nullptr;
    };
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
    set_name(thread, name);
    return std::bit_cast<thread_handle>(thread);
}

std::size_t least_stack_size() noexcept {
    return static_cast<std::size_t>(PTHREAD_STACK_MIN);
}

thread_handle this_thread() noexcept {
    return std::bit_cast<thread_handle>(pthread_self());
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
    set_name(pthread_self(), name);
}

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

std::optional<stack_range> stack_of_this_thread() noexcept {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return std::nullopt;
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return stack_range{reinterpret_cast<std::uintptr_t>(bottom), size};
}

signal_mask blocked_signals() noexcept {
    sigset_t blocked{};
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    return std::bit_cast<signal_mask>(blocked);
}

void set_blocked_signals(const signal_mask& blocked) noexcept {
    const auto native = std::bit_cast<sigset_t>(blocked);
    pthread_sigmask(SIG_SETMASK, &native, nullptr);
}

signal_mask all_signals_but_faults() noexcept {
    sigset_t all{};
    sigfillset(&all);
    for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
        sigdelset(&all, fault);
    return std::bit_cast<signal_mask>(all);
}

std::uint64_t process_id() noexcept {
    return static_cast<std::uint64_t>(getpid());
}

} // namespace sluice::detail::platform

#endif
