#include "platform/thread.hpp"

#include <algorithm>

namespace sluice::detail::platform {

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
