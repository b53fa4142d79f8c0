#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <thread>

#include <pthread.h>

namespace sluice::detail {

// Linux keeps 15 bytes. A longer name loses its middle, since the number at its end tells the workers apart.
inline void name_thread(std::thread& thread, std::string_view name) noexcept {
    constexpr std::size_t limit = 15;
    const std::size_t dash = name.rfind('-');
    const std::string_view number = dash != name.npos && name.size() - dash < 8 ? name.substr(dash) : "";
    std::size_t head = std::min(name.size(), limit) - number.size();
    while (head > 0 && head < name.size() && (name[head] & 0xC0) == 0x80) // not in the middle of a UTF-8 character
        --head;
    std::array<char, limit + 1> text{};
    number.copy(text.data() + name.copy(text.data(), head), number.size());
    pthread_setname_np(thread.native_handle(), text.data());
}

} // namespace sluice::detail
