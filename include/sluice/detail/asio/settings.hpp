#pragma once

// The library and the program each compile Asio, and then share its objects. If they disagree about its layout they
// crash or hang. So every translation unit calls one empty function for each setting that matters, and the library has
// these only for the values that it was built with. The linker's complaint then says what to do:
//
//     undefined reference to `void sluice::detail::build_sluice_and_the_program_with_the_same_BOOST_VERSION<108300>()'

#include <boost/asio/detail/config.hpp>
#include <boost/config.hpp>
#include <boost/version.hpp>

// With MinGW, Asio's threads are POSIX's in a file that has included <mutex> or the like first, and otherwise
// Windows's. Only the first can be had in every file. Sluice's builds pass the macro on to their users.
#if defined(__MINGW32__) && !defined(BOOST_ASIO_HAS_PTHREADS)
#error "With MinGW, compile Sluice and the whole program with -DBOOST_ASIO_HAS_PTHREADS"
#endif

// Asio settles these two in later headers, which may or may not have been included yet.
#ifdef BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE
#define SLUICE_ASIO_CACHE_SIZE BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE
#else
#define SLUICE_ASIO_CACHE_SIZE 2
#endif
#if defined(BOOST_ASIO_ENABLE_HANDLER_TRACKING) || defined(BOOST_ASIO_CUSTOM_HANDLER_TRACKING)
#define SLUICE_ASIO_TRACKS_HANDLERS 1
#else
#define SLUICE_ASIO_TRACKS_HANDLERS 0
#endif

// VALUE gets a setting's name and its value. FLAG gets the name of one that is either defined or not.
#define SLUICE_ASIO_SETTINGS(VALUE, FLAG)                                                                              \
    VALUE(BOOST_VERSION, BOOST_VERSION)                                                                                \
    VALUE(BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE, SLUICE_ASIO_CACHE_SIZE)                                           \
    VALUE(BOOST_ASIO_ENABLE_HANDLER_TRACKING, SLUICE_ASIO_TRACKS_HANDLERS)                                             \
    FLAG(BOOST_ASIO_CUSTOM_HANDLER_TRACKING)                                                                           \
    FLAG(BOOST_ASIO_DISABLE_AWAITABLE_FRAME_RECYCLING)                                                                 \
    FLAG(BOOST_ASIO_DISABLE_SMALL_BLOCK_RECYCLING)                                                                     \
    FLAG(BOOST_ASIO_DISABLE_STD_ALIGNED_ALLOC)                                                                         \
    FLAG(BOOST_ASIO_HAS_EPOLL)                                                                                         \
    FLAG(BOOST_ASIO_HAS_EVENTFD)                                                                                       \
    FLAG(BOOST_ASIO_HAS_FUTEX)                                                                                         \
    FLAG(BOOST_ASIO_HAS_IOCP)                                                                                          \
    FLAG(BOOST_ASIO_HAS_IO_URING)                                                                                      \
    FLAG(BOOST_ASIO_HAS_KQUEUE)                                                                                        \
    FLAG(BOOST_ASIO_HAS_STD_ATOMIC_WAIT)                                                                               \
    FLAG(BOOST_ASIO_HAS_THREADS)                                                                                       \
    FLAG(BOOST_ASIO_HAS_THREAD_KEYWORD_EXTENSION)                                                                      \
    FLAG(BOOST_ASIO_HAS_TIMERFD)                                                                                       \
    FLAG(BOOST_ASIO_NO_EXCEPTIONS)                                                                                     \
    FLAG(BOOST_ASIO_NO_TYPEID)                                                                                         \
    FLAG(BOOST_ASIO_USE_TS_EXECUTOR_AS_DEFAULT)                                                                        \
    FLAG(BOOST_ASIO_VERSION_NAMESPACE)

#define SLUICE_DECLARE_SETTING(name, ...)                                                                              \
    template <int>                                                                                                     \
    BOOST_SYMBOL_VISIBLE void build_sluice_and_the_program_with_the_same_##name() noexcept;

// A macro that is defined expands to something other than its own name.
#define SLUICE_IS_DEFINED(name, expansion) (sizeof(name) != sizeof(BOOST_STRINGIZE(expansion)))
#define SLUICE_CHECK_VALUE(name, value) build_sluice_and_the_program_with_the_same_##name<(value)>(),
#define SLUICE_CHECK_FLAG(name) build_sluice_and_the_program_with_the_same_##name<SLUICE_IS_DEFINED(#name, name)>(),

namespace sluice::detail {

SLUICE_ASIO_SETTINGS(SLUICE_DECLARE_SETTING, SLUICE_DECLARE_SETTING)

// A call in an initializer survives optimisation and --gc-sections, which a mere reference would not.
[[maybe_unused]] const bool asio_settings_match = (SLUICE_ASIO_SETTINGS(SLUICE_CHECK_VALUE, SLUICE_CHECK_FLAG) true);

} // namespace sluice::detail

#undef SLUICE_DECLARE_SETTING
#undef SLUICE_CHECK_VALUE
#undef SLUICE_CHECK_FLAG
