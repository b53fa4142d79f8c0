#pragma once

// Whether this build may rely on how Asio works inside. "Checking a new Boost" in doc/architecture.md says how the
// range of versions is extended.

#include <boost/asio/detail/config.hpp>
#include <boost/asio/version.hpp>
#include <boost/version.hpp>

#if !defined(SLUICE_PORTABLE_DRIVER) && defined(__linux__) && defined(BOOST_ASIO_HAS_EPOLL) &&                         \
    BOOST_VERSION < 109200 && BOOST_ASIO_VERSION <= 103801
#define SLUICE_TUNED_DRIVER
#endif
