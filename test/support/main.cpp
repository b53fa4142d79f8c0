// Boost.Test, compiled once, and a time limit on every test.

#define BOOST_TEST_MODULE sluice
#define BOOST_TEST_NO_MAIN
#define BOOST_TEST_ALTERNATIVE_INIT_API
#include <boost/test/included/unit_test.hpp>

#include "support/system.hpp"

#include <unistd.h>

namespace {

// A hung pool cannot be unwound, so the limit ends the process.
struct referee : boost::unit_test::test_observer {

    void test_unit_start(const boost::unit_test::test_unit& unit) override {
        std::snprintf(message.data(), message.size(), "%s: over the time limit\n", unit.full_name().c_str());
        test::set_time_limit(120, [] {
            static_cast<void>(
                !write(STDERR_FILENO, message.data(), static_cast<unsigned>(std::strlen(message.data()))));
            _exit(1);
        });
    }

    // One line for each case, which test/run counts.
    void test_unit_finish(const boost::unit_test::test_unit& unit, unsigned long) override {
        if (unit.p_type == boost::unit_test::TUT_CASE) {
            const bool passed = boost::unit_test::results_collector.results(unit.p_id).passed();
            std::cout << (passed ? "PASS " : "FAIL ") << unit.full_name() << std::endl;
        }
    }

    int priority() override { return 0; } // the lowest is told of an end last, when the results are in

    static inline std::array<char, 512> message{};
};

} // namespace

int main(int argc, char** argv) {
    referee limit;
    boost::unit_test::framework::register_observer(limit);
    return boost::unit_test::unit_test_main(&init_unit_test, argc, argv);
}
