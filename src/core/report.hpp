#pragma once

#include <sluice/error.hpp>

#include <chrono>
#include <string>
#include <string_view>
#include <thread>

namespace sluice::detail {

// `text` in double quotes, with quotes, backslashes and control characters escaped: it cannot forge a line of a log.
std::string in_quotes(std::string_view text);

// Gives `error` to `handler`. Without one, or if it throws, prints a line to stderr.
void report(const error_handler& handler, std::string_view source, std::exception_ptr error) noexcept;

// Calls one of the user's hooks, if it is set, and reports what it throws.
template <class Hook, class... Args>
void call_hook(const error_handler& handler, std::string_view source, const Hook& hook, Args&&... args) noexcept {
    try {
        if (hook)
            hook(std::forward<Args>(args)...);
    } catch (...) {
        report(handler, source, std::current_exception());
    }
}

// Prints a line to stderr.
void warn(std::string_view source, const char* problem) noexcept;
// For a misuse in a destructor, which can neither carry on nor throw.
[[noreturn]] void fail(std::string_view source, const char* problem) noexcept;

// For a step that has no caller to throw to, and whose loss would strand someone, such as posting a completion. Memory
// is often short only for a moment, so it is tried for a while. Returns false, having reported, if it never succeeds.
template <class Step>
bool persist(std::string_view source, Step step) noexcept {
    for (int attempts_left = 100;; --attempts_left) {
        try {
            step();
            return true;
        } catch (...) {
            if (attempts_left == 0) {
                report({}, source, std::current_exception());
                return false;
            }
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

} // namespace sluice::detail
