#pragma once

#include "support/instruments.hpp"

#include <boost/test/unit_test.hpp>

#define CHECK_INVALID(expression, text) BOOST_CHECK_EXCEPTION(expression, std::invalid_argument, test::mentions(text))
#define CHECK_ERRC(expression, code) BOOST_CHECK_EQUAL(test::thrown_by([&] { expression; }), test::error_code(code))
#define CHECK_ITEMS(items, ...) BOOST_CHECK((items) == (std::decay_t<decltype(items)>{__VA_ARGS__}))
