// The functions that stand for the settings of Asio with which the library was built.

#include <sluice/detail/config.hpp>

// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot be put in parentheses.
#define SLUICE_DEFINE_SETTING(function, value)                                                                         \
    template <int>                                                                                                     \
    void function() noexcept {}                                                                                        \
    template void function<(value)>() noexcept;
// NOLINTEND(bugprone-macro-parentheses)

#define SLUICE_DEFINE_VALUE(name, value) SLUICE_DEFINE_SETTING(build_sluice_and_the_program_with_the_same_##name, value)
#define SLUICE_DEFINE_FLAG(name)                                                                                       \
    SLUICE_DEFINE_SETTING(build_sluice_and_the_program_with_the_same_##name, SLUICE_IS_DEFINED(#name, name))

namespace sluice::detail {

SLUICE_ASIO_SETTINGS(SLUICE_DEFINE_VALUE, SLUICE_DEFINE_FLAG)

} // namespace sluice::detail
