// What Sluice assumes about names that are private to Asio.

#include "support/support.hpp"

#include "asio/contexts.hpp"
#include "asio/io_driver.hpp"

#include <sluice/thread_pool.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/recycling_allocator.hpp>
#include <boost/asio/steady_timer.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(asio_internals)

// Records what Asio hands to an executor.
struct spy {
    template <class F>
    void execute(F&& f) const {
        *has_slot = sluice::detail::declares_slot<std::decay_t<F>>;
        *unwrapped = typeid(decltype(sluice::detail::unwrap(std::forward<F>(f)))).name();
    }
    static constexpr auto query(asio::execution::blocking_t) noexcept { return asio::execution::blocking.never; }
    bool operator==(const spy&) const noexcept = default;

    bool* has_slot;
    std::string* unwrapped;
};

BOOST_AUTO_TEST_CASE(handlers_arrive_in_a_binder0_or_a_work_dispatcher) {
    bool has_slot = true;
    std::string unwrapped;
    const spy executor{&has_slot, &unwrapped};
    const auto plain = [] {};
    auto with_slot = asio::bind_cancellation_slot(asio::cancellation_slot(), plain);

    asio::post(executor, plain);
    BOOST_CHECK(!has_slot);
    BOOST_CHECK_EQUAL(unwrapped, typeid(plain).name());
    asio::post(executor, with_slot);
    BOOST_CHECK(has_slot);
    asio::post(executor, asio::bind_executor(asio::system_executor(), plain));
    BOOST_CHECK(!has_slot);
    BOOST_CHECK_NE(unwrapped.find("work_dispatcher"), std::string::npos);
    asio::post(executor, asio::bind_executor(asio::system_executor(), with_slot));
    BOOST_CHECK(has_slot);
}

BOOST_AUTO_TEST_CASE(io_on_a_pool_starts_no_hidden_thread) {
#ifdef BOOST_ASIO_HAS_IOCP
    constexpr std::size_t asios_own = 2; // for the completion port and for its timers, as on Asio's pool
#else
    constexpr std::size_t asios_own = 0;
#endif
    sluice::thread_pool pool(1);
    const std::size_t before = thread_names().size();
    asio::steady_timer timer(pool, 0s);
    event fired;
    timer.async_wait([&](error_code) { fired.set(); });
    fired.wait();
    BOOST_CHECK_LE(thread_names().size(), before + asios_own);
}

#ifdef SLUICE_POSIX // on Windows, threads have handles too
BOOST_AUTO_TEST_CASE(a_pool_without_io_objects_has_no_descriptor) {
    const std::size_t before = descriptor_count();
    sluice::thread_pool pool(1);
    const auto guard = asio::make_work_guard(pool);
    asio::post(asio::make_strand(pool), nothing);
    pool.wait_idle();
    BOOST_CHECK_EQUAL(descriptor_count(), before);
}
#endif

boost::test_tools::assertion_result has_tuned_driver(boost::unit_test::test_unit_id) {
#ifdef SLUICE_LINUX
    return !sluice::detail::io_driver::is_portable;
#else
    return false;
#endif
}

// A pool without threads shows that the scheduler hands the operation over inside cancel().
BOOST_AUTO_TEST_CASE(the_scheduler_interrupts_its_reactor_for_every_finished_operation,
                     *boost::unit_test::precondition(has_tuned_driver)) {
    sluice::thread_pool pool(0);
    asio::steady_timer timer(pool, 1h);
    for (unsigned cancelled = 1; cancelled <= 3; ++cancelled) {
        timer.async_wait([](error_code) {});
        timer.cancel();
        BOOST_CHECK_EQUAL(pool.stats().queued, cancelled);
    }
}

BOOST_AUTO_TEST_CASE(workers_know_a_strand_and_have_the_recycling_cache) {
    auto service = sluice::make_single_thread_executor();
    std::promise<bool> inside;
    asio::post(asio::make_strand(service), [&] { inside.set_value(sluice::detail::in_strand()); });
    BOOST_CHECK(inside.get_future().get());
    BOOST_CHECK(!service.submit(sluice::detail::in_strand).get());
    const auto recycles = [] {
        asio::recycling_allocator<char> allocator;
        char* const first = allocator.allocate(200);
        allocator.deallocate(first, 200);
        char* const second = allocator.allocate(8); // malloc would not give the same block for this
        allocator.deallocate(second, 8);
        return first == second;
    };
    auto fresh = sluice::make_single_thread_executor();
    BOOST_CHECK(fresh.submit(recycles).get());
}

BOOST_AUTO_TEST_CASE(an_erased_function_is_one_pointer) {
    BOOST_CHECK_EQUAL(sizeof(asio::detail::executor_function), sizeof(void*));
}

BOOST_AUTO_TEST_CASE(a_strand_fits_inside_an_any_io_executor) {
    BOOST_CHECK_LE(sizeof(asio::strand<sluice::thread_pool::executor_type>), 3 * sizeof(void*));
}

BOOST_AUTO_TEST_SUITE_END()
