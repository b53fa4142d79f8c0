#include "platform/thread_start.hpp"

#include <algorithm>

namespace sluice::detail::platform {

namespace {

using end_call = void (*)() noexcept;

constinit thread_local end_call* this_thread_end_call = nullptr; // set on a thread of start_thread()

} // namespace

void run_started_thread(std::unique_ptr<thread_start> start) noexcept {
    end_call at_end = nullptr;
    this_thread_end_call = &at_end;
    name_this_thread(start->name.data());
    start->body();
    start.reset();
    this_thread_end_call = nullptr;
    if (at_end)
        at_end();
}

#ifndef SLUICE_THREAD_END_HOOK
bool call_at_thread_end(end_call f) noexcept {
    if (this_thread_end_call)
        *this_thread_end_call = f;
    return this_thread_end_call != nullptr;
}
#endif

thread_name shortened(std::string_view name, std::size_t limit) noexcept {
    thread_name text{};
    const std::size_t dash = name.rfind('-');
    const std::string_view number = dash != name.npos && name.size() - dash < 8 ? name.substr(dash) : "";
    std::size_t head = std::min(name.size(), limit) - number.size();
    while (head > 0 && head < name.size() && (name[head] & 0xC0) == 0x80) // not in the middle of a UTF-8 character
        --head;
    number.copy(text.data() + name.copy(text.data(), head), number.size());
    return text;
}

} // namespace sluice::detail::platform
