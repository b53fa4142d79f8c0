#pragma once

#include <sluice/version.hpp>

#include <boost/version.hpp>

// Compilers carry on after #error and bury it. A missing header stops them, so the sentence is also its name.
#if __cplusplus < 202002L
#include "Sluice needs C++20 or later: compile with -std=c++20"
#elif BOOST_VERSION < 108100
#include "Sluice needs Boost 1.81 or later: put a newer Boost on the include path"
#endif

#include <utility> // Asio 1.81 uses std::exchange without including this

#include <sluice/detail/asio/settings.hpp>

#include <sluice/detail/compiler.hpp>
#include <sluice/detail/fwd.hpp>

#define SLUICE_DECL BOOST_SYMBOL_VISIBLE

// For the public name of a private type. The reference says "unspecified".
#define SLUICE_UNSPECIFIED(...) __VA_ARGS__
