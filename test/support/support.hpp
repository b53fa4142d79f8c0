#pragma once

#include "support/instruments.hpp"

#include <boost/test/unit_test.hpp>

#define CHECK_INVALID(expression, text) BOOST_CHECK_EXCEPTION(expression, std::invalid_argument, test::mentions(text))
#define CHECK_ERRC(expression, code) BOOST_CHECK_EQUAL(test::thrown_by([&] { expression; }), test::error_code(code))
#define CHECK_ITEMS(items, ...) BOOST_CHECK((items) == (std::decay_t<decltype(items)>{__VA_ARGS__}))

// These let a failed BOOST_TEST show its operands.
template <>
struct boost::test_tools::tt_detail::print_log_value<sluice::errc> {
    void operator()(std::ostream& out, sluice::errc e) const { out << make_error_code(e); }
};

template <class Clock, class Duration>
struct boost::test_tools::tt_detail::print_log_value<std::chrono::time_point<Clock, Duration>> {
    void operator()(std::ostream& out, std::chrono::time_point<Clock, Duration> t) const {
        out << t.time_since_epoch().count();
    }
};
