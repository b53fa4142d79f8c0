#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace example {

/// The whole of `text` as a decimal number, if it is one from `least` to `most`.
inline std::optional<std::uint32_t> parse_number(std::string_view text, std::uint32_t least, std::uint32_t most) {
    std::uint32_t value = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value < least || value > most)
        return std::nullopt;
    return value;
}

/// The command line is wrong.
class usage_error : public std::runtime_error {
public:
    using runtime_error::runtime_error;
};

/// Steps through arguments of the form `--name value`. What is wrong with one is thrown as a usage_error.
class command_line {
public:
    command_line(int argc, char* argv[]) : words_(argv, argv + argc) {}

    /// Moves to the next option. \returns false if there is none.
    bool next() {
        if (next_ >= words_.size())
            return false;
        name_ = words_[next_++];
        return true;
    }

    bool is(std::string_view name) const { return name_ == name; }

    /// Takes the option's value.
    std::string text() {
        if (next_ >= words_.size())
            throw usage_error(name_ + " needs a value");
        return words_[next_++];
    }

    /// Takes the option's value, which must be from `least` to `most`.
    std::uint32_t number(std::uint32_t least, std::uint32_t most) {
        const std::string value = text();
        if (const auto n = parse_number(value, least, most))
            return *n;
        throw usage_error(name_ + " takes a whole number from " + std::to_string(least) + " to " +
                          std::to_string(most) + ", not '" + value + "'");
    }

    /// If the option is `name`, takes its value into `field`, as number() does. \returns whether it was.
    template <class Field>
    bool read(std::string_view name, Field& field, std::uint32_t least, std::uint32_t most) {
        if (is(name))
            field = static_cast<Field>(number(least, most));
        return is(name);
    }

    [[noreturn]] void reject_unknown() const { throw usage_error("unknown option '" + name_ + "'"); }

private:
    std::vector<std::string> words_;
    std::size_t next_ = 1;
    std::string name_;
};

} // namespace example
