// Failing allocations and throwing user code. A program of its own, since it replaces operator new.

#include "support/support.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/io_context.hpp>

#include <cstdlib>

#include <malloc.h>

namespace {

std::atomic<long> allocations_left{-1}; // the one that finds zero fails
std::atomic<long> live_bytes{0};

void* allocate(std::size_t size, std::size_t alignment) {
    void* p = nullptr;
    if (allocations_left.fetch_sub(1, std::memory_order_relaxed) == 0 || posix_memalign(&p, alignment, size) != 0)
        throw std::bad_alloc();
    live_bytes.fetch_add(static_cast<long>(malloc_usable_size(p)), std::memory_order_relaxed);
    return p;
}

[[gnu::noinline]] void deallocate(void* p) noexcept {
    live_bytes.fetch_sub(static_cast<long>(malloc_usable_size(p)), std::memory_order_relaxed);
    std::free(p);
}

} // namespace

// clang-format off
void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t a) { return allocate(size, std::max(sizeof(void*), std::size_t(a))); }
void operator delete(void* p) noexcept { deallocate(p); }
void operator delete(void* p, std::size_t) noexcept { deallocate(p); }
void operator delete(void* p, std::align_val_t) noexcept { deallocate(p); }
void operator delete(void* p, std::size_t, std::align_val_t) noexcept { deallocate(p); }
// clang-format on

using namespace test;
using sluice::executor_service;

BOOST_AUTO_TEST_SUITE(allocation)

// Counts what was promised: a call that returns has accepted its task, and one that throws has not.
struct promises {
    template <class Call>
    void offer(Call call) {
        try {
            call(work.task());
            ++accepted;
        } catch (const std::bad_alloc&) {
        } catch (const sluice::rejected_error&) { // the memory was for a thread
        }
    }

    probe work;
    int accepted = 0;
    std::atomic<int> lost_and_told{0};
};

// Runs `scenario` with its first allocation failing, then its second, and so on until it makes no more.
template <class Scenario>
void fail_each_allocation(Scenario scenario) {
    long n = 0;
    for (bool failed = true; failed; ++n) {
        promises p;
        allocations_left = n;
        try {
            scenario(p);
        } catch (const std::bad_alloc&) { // from a constructor
        }
        failed = allocations_left.exchange(-1) < 0;
        BOOST_TEST_INFO("allocation " << n);
        BOOST_REQUIRE(p.work.runs() + p.lost_and_told == p.accepted && p.work.released());
    }
    BOOST_CHECK_GT(n, 10);
}

constexpr auto ignore = [](const std::exception_ptr&) {};

BOOST_AUTO_TEST_CASE(a_thread_pool_loses_nothing) {
    fail_each_allocation([](promises& p) {
        sluice::thread_pool pool(2, "a name too long for a small string");
        for (int i = 0; i < 10; ++i) {
            p.offer([&](auto f) { asio::post(pool, f); });
            p.offer([&](auto f) { sluice::submit(pool, f).get(); });
        }
        pool.join();
    });
}

BOOST_AUTO_TEST_CASE(a_service_loses_nothing) {
    for (const sluice::queue& q : bounded_queues(4)) {
        fail_each_allocation([&](promises& p) {
            asio::io_context io;
            executor_service s({.core_threads = 2,
                                .queue = q,
                                .on_reject = sluice::reject::block_for(1h),
                                .on_error = ignore,
                                .timings = true,
                                .slow_task_after = 1h,
                                .on_slow_task = [](auto) {}});
            int completions = 0;
            const auto done = [&](auto error) { ++completions, p.lost_and_told += !!error; };
            for (int i = 0; i < 2; ++i) {
                p.offer([&](auto f) { s.execute(f); });
                p.offer([&](auto f) {
                    s.submit({.label = "a label too long for a small string", .timeout = 1h}, f).wait();
                });
                p.offer([&](auto f) { s.async_submit(f, asio::bind_executor(io, done)); });
                p.offer([&](auto f) { s.async_post(f, asio::bind_executor(io, done)); });
                p.offer([&](auto f) { s.invoke_all(std::array{f}); });
                p.offer([&](auto f) { s.invoke_any(std::array{f}); });
                p.offer([&](auto f) {
                    sluice::task_group g(s);
                    g.run(f);
                    g.wait();
                });
                p.offer([&](auto f) {
                    sluice::completion_service<void> c(s);
                    c.submit(f);
                    c.take();
                });
            }
            io.run();
            s.wait_idle();
            if (!adds_up(s.stats()))
                p.accepted = -1;
        });
    }
}

BOOST_AUTO_TEST_CASE(scheduling_and_shutdown_now_lose_nothing) {
    fail_each_allocation([](promises& p) {
        sluice::scheduled_executor_service s({.core_threads = 1, .on_error = ignore});
        sluice::timer t;
        p.offer([&](auto f) { t.schedule(10us, f).get(); });
        p.offer([&](auto f) { s.schedule(10us, f).get(); });
        for (int i = 0; i < 5; ++i) {
            p.offer([&](auto f) { s.schedule(1h, f); });
            p.offer([&](auto f) { s.execute(f); });
        }
        std::vector<sluice::task> left;
        try {
            left = s.shutdown_now();
        } catch (const std::bad_alloc&) {
            left = s.shutdown_now();
        }
        for (sluice::task& one : left)
            one();
    });
}

BOOST_AUTO_TEST_CASE(memory_follows_the_backlog) {
    constexpr long cached = 5 << 20;
    const long start = live_bytes;
    for (const auto& q : {sluice::queue::bounded(100'000'000), sluice::queue::priority(100'000'000)}) {
        executor_service s({.core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s);
        BOOST_CHECK_LT(live_bytes - start, 200'000);
        for (int i = 0; i < 200'000; ++i)
            s.execute(nothing);
        BOOST_CHECK_GT(live_bytes - start, cached);
        hold.release();
        s.wait_idle();
        BOOST_CHECK_LT(live_bytes - start, cached);
    }
}

BOOST_AUTO_TEST_CASE(cancelled_entries_do_not_pile_up) {
    for (const sluice::queue& q : bounded_queues(2)) {
        sluice::scheduled_executor_service s({.core_threads = 1, .queue = q});
        const blocker hold;
        hold.occupy(s);
        s.execute(nothing);
        s.schedule(1h, nothing);
        const long start = live_bytes;
        for (int i = 0; i < 30'000; ++i)
            s.submit(nothing).cancel(), s.schedule(2h, nothing).cancel();
        BOOST_CHECK_LT(live_bytes - start, 300'000);
    }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(throwing)

BOOST_AUTO_TEST_CASE(every_hook_and_on_error_may_throw) {
    const auto always = [](auto&&...) { explode(); };
    std::atomic<bool> veto{true};
    std::atomic<int> after_calls{0};
    const probe p;
    sluice::statistics stats;
    const std::string log = stderr_of([&] {
        executor_service s({.core_threads = 1,
                            .on_reject = always,
                            .on_error = always,
                            .on_thread_start = always,
                            .on_thread_stop = always,
                            .before_task = [&](auto) { veto ? explode() : nothing(); },
                            .after_task = [&](auto, auto) { ++after_calls, explode(); },
                            .on_terminated = always});
        s.execute(p.task());
        BOOST_CHECK_THROW(s.submit(p.task()).get(), boom);
        BOOST_CHECK(p.runs() == 0 && p.released() && after_calls == 0);
        veto = false;
        s.submit(p.task()).get();
        s.shutdown();
        BOOST_CHECK_THROW(s.execute(p.task()), boom);
        BOOST_CHECK(s.await_termination());
        stats = s.stats();
    });
    BOOST_CHECK(p.runs() == 1 && p.released() && after_calls == 1 && stats.failed == 2 && adds_up(stats));
    BOOST_CHECK_EQUAL(std::count(log.begin(), log.end(), '\n'), 6);
}

// Its nth copy or move throws.
struct fragile {
    fragile() = default;
    fragile(const fragile&) {
        if (copies_left-- == 0)
            explode();
    }
    int operator()() const { return ++runs; }

    static inline std::atomic<int> copies_left{-1};
    static inline std::atomic<int> runs{0};
};

BOOST_AUTO_TEST_CASE(a_callable_or_result_that_fails_to_move_harms_nothing) {
    sluice::scheduled_executor_service s({.core_threads = 1});
    asio::io_context io;
    int heard = 0;
    const auto done = [&](auto error, auto&&...) { heard += !!error; };
    const std::function<void()> calls[] = {[&] { s.execute(fragile()); },
                                           [&] { asio::post(s, fragile()); },
                                           [&] { asio::post(s.io_executor(), fragile()); },
                                           [&] { s.submit(fragile()).get(); },
                                           [&] { s.schedule(0s, fragile()).get(); },
                                           [&] { s.invoke_any(std::array<fragile, 1>()); },
                                           [&] { s.async_post(fragile(), asio::bind_executor(io, done)); },
                                           [&] { s.async_submit(fragile(), asio::bind_executor(io, done)); },
                                           [&] { s.submit([] { return fragile(); }).get()(); }};
    for (const auto& call : calls) {
        for (int n = 0, threw = 1; threw; ++n) {
            fragile::runs = heard = threw = 0;
            fragile::copies_left = n;
            try {
                call();
            } catch (const boom&) {
                threw = 1;
            }
            io.restart();
            io.run();
            s.wait_idle();
            BOOST_CHECK(fragile::runs + heard + threw == 1 && adds_up(s.stats()));
        }
    }
    fragile::copies_left = -1;
}

struct throws_once {
    template <class F>
    void execute(F f) const {
        if (++*calls == 1)
            explode();
        asio::post(*io, std::move(f));
    }
    static constexpr auto query(asio::execution::blocking_t) noexcept { return asio::execution::blocking.never; }
    bool operator==(const throws_once&) const noexcept = default;

    asio::io_context* io;
    std::atomic<int>* calls;
};

BOOST_AUTO_TEST_CASE(a_completion_survives_an_executor_that_throws) {
    asio::io_context io;
    std::atomic<int> calls{0};
    int result = 0;
    executor_service().async_submit(
        [] { return 7; },
        asio::bind_executor(throws_once{&io, &calls}, [&](const std::exception_ptr&, int n) { result = n; }));
    io.run();
    BOOST_CHECK(calls == 2 && result == 7);
}

BOOST_AUTO_TEST_SUITE_END()
