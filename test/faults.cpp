// Failing allocations, threads that cannot start, and throwing user code. A program of its own, since it replaces
// operator new, pthread_create and accept4.

#include "core/recycler.hpp"
#include "support/support.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include <climits>
#include <cstdlib>

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

namespace {

std::atomic<long> allocations_left{-1}; // the one that finds zero fails
std::atomic<long> live_bytes{0};
std::atomic<bool> threads_can_start{true};
std::vector<int> accept_errors; // the next calls of accept4() fail with these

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

// A sanitizer that is linked statically has a pthread_create of its own, which RTLD_NEXT would pass over.
extern "C" [[gnu::weak]] decltype(pthread_create) __interceptor_pthread_create; // NOLINT(bugprone-reserved-identifier)

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attr, void* (*routine)(void*),
                              void* arg) noexcept {
    static const auto next = __interceptor_pthread_create
                                 ? __interceptor_pthread_create
                                 : reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
    return threads_can_start ? next(thread, attr, routine, arg) : EAGAIN;
}

extern "C" int accept4(int fd, sockaddr* addr, socklen_t* addr_len, int flags) {
    if (accept_errors.empty())
        return static_cast<int>(syscall(SYS_accept4, fd, addr, addr_len, flags));
    errno = accept_errors.back();
    accept_errors.pop_back();
    return -1;
}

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

    // Reads a future that must settle. Memory may run out after its task was accepted.
    void await(const sluice::future<void>& f) {
        f.wait();
        const long left = allocations_left.exchange(-1);
        try {
            f.get();
        } catch (const std::exception&) {
            ++failed;
        }
        allocations_left = left;
    }

    probe work;
    int accepted = 0;
    std::atomic<int> lost_and_told{0};
    std::atomic<int> failed{0}; // for want of memory, before or after the task had its effect
    sluice::statistics at_rest;
};

// Runs `scenario` with its first allocation failing, then its second, and so on until it makes no more.
template <class Scenario>
void fail_each_allocation(Scenario scenario) {
    long n = 0;
    for (bool failed = true; failed; ++n) {
        promises p;
        sluice::detail::release_cached_blocks(); // a block from the cache is an allocation that cannot fail
        allocations_left = n;
        try {
            scenario(p);
        } catch (const std::bad_alloc&) { // from a constructor
        }
        failed = allocations_left.exchange(-1) < 0;
        BOOST_TEST_CONTEXT("allocation " << n) {
            BOOST_REQUIRE_LE(p.work.runs() + p.lost_and_told, p.accepted);
            BOOST_REQUIRE_GE(p.work.runs() + p.lost_and_told + p.failed, p.accepted);
            BOOST_REQUIRE_LE(p.failed, failed ? 1 : 0);
            BOOST_REQUIRE(p.work.released());
            BOOST_REQUIRE(adds_up(p.at_rest));
            BOOST_REQUIRE_EQUAL(p.at_rest.active, 0U);
            BOOST_REQUIRE_EQUAL(p.at_rest.queued, 0U);
        }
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
            p.at_rest = s.stats();
        });
    }
}

template <class F>
auto as_coroutine(F f) {
    return [f]() -> asio::awaitable<void> {
        f();
        co_return;
    };
}

// Offers coroutine tasks in each way. `run` returns once they have ended.
void offer_coroutines(promises& p, sluice::task_service& s, asio::io_context& io, const std::function<void()>& run) {
    std::array<sluice::future<void>, 2> futures;
    p.offer([&](auto f) { s.execute(as_coroutine(f)); });
    p.offer([&](auto f) { futures[0] = s.submit(as_coroutine(f)); });
    p.offer([&](auto f) { futures[1] = s.submit({.label = "a label too long for a small string"}, as_coroutine(f)); });
    p.offer([&](auto f) {
        s.async_submit(as_coroutine(f), asio::bind_executor(io, [&](const std::exception_ptr& e) { p.failed += !!e; }));
    });
    run();
    for (const sluice::future<void>& f : futures) {
        if (f.valid())
            p.await(f);
    }
    s.wait_idle();
    p.at_rest = s.stats();
}

BOOST_AUTO_TEST_CASE(a_service_loses_no_coroutine_task) {
    fail_each_allocation([](promises& p) {
        asio::io_context io;
        executor_service s(
            {.core_threads = 1, .on_error = ignore, .after_task = [&](auto, auto e) { p.failed += !!e; }});
        s.prestart_all_core_threads();
        offer_coroutines(p, s, io, [&] { io.run(); });
    });
}

BOOST_AUTO_TEST_CASE(a_limiter_loses_no_coroutine_task) {
    fail_each_allocation([](promises& p) {
        asio::io_context io;
        sluice::limiter l(io, {.limit = 2, .on_error = count_into(p.failed)});
        offer_coroutines(p, l, io, [&] { io.run(); });
    });
}

BOOST_AUTO_TEST_CASE(a_limiter_loses_no_task_and_no_place) {
    std::vector<sluice::queue> queues = bounded_queues(3);
    for (const sluice::queue& q : queues) {
        const std::string_view key = &q == queues.data() ? "a key too long for a small string" : "";
        fail_each_allocation([&](promises& p) {
            asio::io_context io;
            sluice::limiter l(io, {.queue = q, .on_error = ignore, .shed = sluice::shedding{1h, 2h}, .timings = true});
            const auto done = [&](auto error) { p.lost_and_told += !!error; };
            sluice::permit held;
            p.offer([&](auto f) {
                held = l.try_acquire({.key = key});
                held ? f() : void(++p.lost_and_told);
            });
            p.offer([&](auto f) { l.execute(f); });
            p.offer([&](auto f) { l.async_submit({.timeout = 1h, .key = key}, f, asio::bind_executor(io, done)); });
            p.offer([&](auto f) {
                l.async_acquire({.key = key},
                                [f, done](error_code error, sluice::permit) { error ? done(error) : f(); });
            });
            p.offer([&](auto f) { l.async_post(f, asio::bind_executor(io, done)); });
            held.release();
            io.run();
            p.at_rest = l.stats();
            const long left = allocations_left.exchange(-1);
            BOOST_REQUIRE(l.try_acquire());
            allocations_left = left;
        });
    }
}

BOOST_AUTO_TEST_CASE(nor_does_one_with_tenants_a_breaker_and_retries) {
    static thread_local int trace = 0;
    fail_each_allocation([](promises& p) {
        constexpr std::string_view key = "a key too long for a small string";
        asio::io_context io;
        sluice::manual_clock clock;
        sluice::limiter l(io,
                          {.on_error = ignore,
                           .context = sluice::carry([] { return trace; }, [](int t) { trace = t; }),
                           .rate_per_key = sluice::rate{1, 1s},
                           .breaker = sluice::breaker{.min_calls = 100}},
                          clock);
        sluice::retrier retry(l);
        l.set_limit(sluice::adaptive());
        l.set_key_limits(key, {.rate = sluice::rate{1, 2s}});
        std::array<sluice::future<void>, 3> results;
        for (sluice::future<void>& result : results) {
            p.offer([&](auto f) {
                auto second_time = [f, calls = 0]() mutable { ++calls == 2 ? f() : explode(); };
                result = retry.try_submit({.timeout = 1h, .key = &result == results.data() ? "" : key}, second_time);
            });
        }
        try {
            l.set_key_limits({.rate = sluice::rate{1, 3s}});
            l.set_rate(sluice::rate{1, 1s});
        } catch (const std::bad_alloc&) {
        }
        l.clear_key_limits(key);
        for (io.poll(); !io.stopped(); io.poll())
            clock.advance(1s);
        for (const sluice::future<void>& result : results) {
            if (result.valid())
                p.await(result);
        }
        p.at_rest = l.stats();
    });
}

// The tasks are offered on the loop, which borrows places in the first round and has them to spare in the second.
BOOST_AUTO_TEST_CASE(nor_does_one_that_lends_places_to_the_loop_of_an_io_pool) {
    fail_each_allocation([](promises& p) {
        constexpr std::string_view key = "a key too long for a small string";
        sluice::io_pool pool({.loops = 1});
        sluice::limiter l(pool,
                          {.limit = 4, .on_error = count_into(p.failed), .breaker = sluice::breaker{.min_calls = 100}});
        pool.start();
        for (int round = 0; round < 2; ++round) {
            event offered;
            asio::post(pool[0], [&] {
                p.offer([&](auto f) { l.execute(f); });
                p.offer([&](auto f) { l.execute({.key = key}, f); });
                p.offer([&](auto f) { l.execute({.timeout = 1h}, f); });
                p.offer([&](auto f) { l.execute(as_coroutine(f)); });
                offered.set();
            });
            offered.wait();
            await([&] { return p.work.released(); });
            const long left = allocations_left.exchange(-1);
            l.wait_idle();
            allocations_left = left;
        }
        const long left = allocations_left.exchange(-1);
        p.at_rest = l.stats();
        const std::array places{l.try_acquire(), l.try_acquire(), l.try_acquire(), l.try_acquire()};
        BOOST_REQUIRE(places.back());
        allocations_left = left;
    });
}

BOOST_AUTO_TEST_CASE(an_accepted_task_needs_no_copy_of_its_context) {
    fail_each_allocation([](promises& p) {
        asio::io_context io;
        std::string trace = "a trace id too long for a small string";
        const auto context = sluice::carry([&] { return trace; }, [&](std::string id) { trace = std::move(id); });
        sluice::limiter l(io, {.on_error = ignore, .context = context});
        for (int i = 0; i < 3; ++i)
            p.offer([&](auto f) { l.execute(f); });
        trace.clear(); // so that saving the thread's own value needs none
        io.run();
        p.at_rest = l.stats();
    });
}

BOOST_AUTO_TEST_CASE(promises_and_continuations_always_settle) {
    using future = sluice::future<void>;
    const auto pair_of = [](future a) {
        std::vector<future> both(2);
        sluice::promise<void> kept;
        both[0] = std::move(a);
        both[1] = kept.get_future();
        kept.set_value();
        return both;
    };
    const std::function<future(future, asio::io_context&)> links[] = {
        [](future f, asio::io_context& io) { return f.share().then(io, nothing); },
        [](future f, asio::io_context& io) { return std::move(f).then(io, as_coroutine(nothing)); },
        [](future f, asio::io_context& io) {
            return std::move(f).then(io, [&io] { return sluice::submit(io, nothing); });
        },
        [](future f, asio::io_context& io) { return std::move(f).then(io, explode).recover(io, ignore); },
        [&](future f, asio::io_context&) { return sluice::when_all(pair_of(std::move(f))); },
        [&](future f, asio::io_context&) { return sluice::when_any(pair_of(std::move(f))); }};
    for (const auto& link : links) {
        fail_each_allocation([&](promises& p) {
            asio::io_context io;
            sluice::promise<void> source;
            auto [task, packaged] = sluice::package(nothing);
            std::array<future, 2> ends;
            p.offer([&](auto f) { ends[0] = link(source.get_future(), io).then(io, f); });
            p.offer([&, &start = packaged](auto f) { ends[1] = std::move(start).then(io, f); });
            source.set_value();
            task();
            io.restart(); // the work of a link that could not be made has ended, which stops it
            io.run();
            for (const future& end : ends) {
                if (end.valid())
                    p.await(end);
            }
        });
    }
}

// This takes the C library's memory too, so it is not for a sanitizer, whose allocator has reserved its own.
#if !defined(SLUICE_ADDRESS_SANITIZER) && !defined(SLUICE_THREAD_SANITIZER)
BOOST_AUTO_TEST_CASE(a_worker_frees_its_first_block_with_no_memory_left) {
    sluice::thread_pool pool(1);
    rlimit usual{};
    getrlimit(RLIMIT_AS, &usual);
    void* hoard = nullptr;
    bool is_exhausted = false;
    event posted;
    asio::post(pool, [&] {
        posted.wait();
        const rlimit none{0, usual.rlim_max};
        setrlimit(RLIMIT_AS, &none);
        long budget = 256L << 20; // an emulator ignores the limit
        for (long size = 1 << 20; size >= 8 && budget > 0; size -= size > 1024 ? size / 2 : 8) {
            while (void* const block = budget > 0 ? std::malloc(static_cast<std::size_t>(size)) : nullptr) {
                *static_cast<void**>(block) = std::exchange(hoard, block);
                budget -= size;
            }
        }
        is_exhausted = budget > 0;
    });
    const probe p;
    asio::post(pool, [run = p.task(), too_large_for_a_slot = std::array<char, 200>()] {
        run();
        static_cast<void>(too_large_for_a_slot);
    });
    event done;
    asio::post(pool, [&] {
        setrlimit(RLIMIT_AS, &usual);
        while (hoard)
            std::free(std::exchange(hoard, *static_cast<void**>(hoard)));
        done.set();
    });
    posted.set();
    done.wait();
    BOOST_WARN(is_exhausted);
    BOOST_CHECK_EQUAL(p.runs(), 1);
    BOOST_CHECK(p.released());
}
#endif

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

// That of an earlier test lingers, and would stay for the next service.
struct no_helper_thread {
    no_helper_thread() {
        await([] { return std::ranges::count(thread_names(), "sluice-alarms") == 0; });
    }
};

BOOST_FIXTURE_TEST_SUITE(no_threads, no_helper_thread)

// While one exists, no thread can start.
struct shortage {
    shortage() { threads_can_start = false; }

    shortage(const shortage&) = delete;
    ~shortage() { threads_can_start = true; }
};

constexpr auto ignore = [](const std::exception_ptr&) {};

BOOST_AUTO_TEST_CASE(a_failed_helper_thread_evicts_nobody) {
    executor_service s({.core_threads = 1,
                        .queue = sluice::queue::bounded(1),
                        .on_reject = sluice::reject::discard_oldest,
                        .on_error = ignore});
    const blocker hold;
    hold.occupy(s);
    const auto innocent = s.submit(nothing);
    const auto timed = (shortage(), s.submit({.timeout = 1h}, nothing));
    hold.release();
    innocent.wait();
    BOOST_CHECK_EQUAL(innocent.error(), error_code());
    BOOST_CHECK_EQUAL(timed.error(), error_code(errc::thread_start_failed));
    BOOST_CHECK_EQUAL(s.stats().evicted, 0U);
}

BOOST_AUTO_TEST_CASE(a_limiter_refuses_a_deadline_that_it_cannot_keep) {
    asio::io_context io;
    sluice::limiter l(io, {.on_error = ignore});
    const probe p;
    const shortage none;
    CHECK_ERRC(l.submit({.timeout = 1h}, p.task()), errc::thread_start_failed);
    l.execute(p.task());
    io.run();
    BOOST_CHECK_EQUAL(p.runs(), 1);
    BOOST_CHECK(p.released());
}

BOOST_AUTO_TEST_CASE(a_drain_still_shuts_down) {
    asio::io_context io;
    executor_service s({.core_threads = 1, .on_error = ignore});
    const blocker hold;
    hold.occupy(s);
    int completions = 0;
    {
        const shortage none;
        s.async_drain(1h, asio::bind_executor(io, [&](const sluice::drain_report&) { ++completions; }));
        BOOST_CHECK(s.is_shutdown());
    }
    hold.release();
    io.run();
    BOOST_CHECK_EQUAL(completions, 1);
    BOOST_CHECK(s.await_termination());
}

BOOST_AUTO_TEST_CASE(a_shutdown_after_a_shortage_finishes) {
    for (const int attempts : {1, 1000}) { // the second is enough for the service to back off
        executor_service s({.core_threads = 1, .on_error = ignore});
        const probe p;
        {
            const shortage none;
            for (int i = 0; i < attempts; ++i)
                asio::post(s.io_executor(), p.task());
        }
        s.shutdown();
        BOOST_CHECK(s.await_termination());
        BOOST_CHECK_EQUAL(p.runs(), attempts);
    }
}

BOOST_AUTO_TEST_CASE(on_error_is_not_called_for_every_task) {
    constexpr int tasks = 10'000;
    std::atomic<int> errors{0};
    executor_service s({.core_threads = 2, .on_error = count_into(errors)});
    BOOST_REQUIRE(s.prestart_core_thread());
    const probe p;
    const shortage none;
    for (int i = 0; i < tasks; ++i)
        s.execute(p.task());
    s.wait_idle();
    BOOST_CHECK_EQUAL(p.runs(), tasks);
    BOOST_CHECK_GE(errors, 1);
    BOOST_CHECK_LT(errors, tasks / 100);
}

BOOST_AUTO_TEST_CASE(a_thread_pool_throws) {
    const shortage none;
    BOOST_CHECK_THROW(sluice::thread_pool(2), std::system_error);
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
        BOOST_CHECK_EQUAL(p.runs(), 0);
        BOOST_CHECK(p.released());
        BOOST_CHECK_EQUAL(after_calls, 0);
        veto = false;
        s.submit(p.task()).get();
        s.shutdown();
        BOOST_CHECK_THROW(s.execute(p.task()), boom);
        BOOST_CHECK(s.await_termination());
        stats = s.stats();
    });
    BOOST_CHECK_EQUAL(p.runs(), 1);
    BOOST_CHECK(p.released());
    BOOST_CHECK_EQUAL(after_calls, 1);
    BOOST_CHECK_EQUAL(stats.failed, 2U);
    BOOST_CHECK(adds_up(stats));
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
            BOOST_CHECK_EQUAL(fragile::runs + heard + threw, 1);
            BOOST_CHECK(adds_up(s.stats()));
        }
    }
    fragile::copies_left = -1;
}

struct unreliable_executor {
    template <class F>
    void execute(F f) const {
        if (++*calls <= *failures)
            explode();
        asio::post(*io, std::move(f));
    }
    static constexpr auto query(asio::execution::blocking_t) noexcept { return asio::execution::blocking.never; }
    asio::execution_context& query(asio::execution::context_t) const noexcept { return *io; }
    bool operator==(const unreliable_executor&) const noexcept = default;

    asio::io_context* io;
    std::atomic<int>* calls;
    const std::atomic<int>* failures; // how many calls throw
};

BOOST_AUTO_TEST_CASE(a_completion_survives_an_executor_that_throws) {
    asio::io_context io;
    std::atomic<int> calls{0};
    const std::atomic<int> failures{1};
    int result = 0;
    executor_service().async_submit([] { return 7; },
                                    asio::bind_executor(unreliable_executor{&io, &calls, &failures},
                                                        [&](const std::exception_ptr&, int n) { result = n; }));
    io.run();
    BOOST_CHECK_EQUAL(calls, 2);
    BOOST_CHECK_EQUAL(result, 7);
}

BOOST_AUTO_TEST_CASE(accepting_goes_on_at_once_after_the_error_of_some_other_connection) {
    using asio::ip::tcp;
    asio::io_context io;
    tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
    tcp::socket client(io);
    client.connect(acceptor.local_endpoint());
    std::atomic<int> errors{0};
    sluice::limiter sessions(io, {.on_error = count_into(errors)});
    accept_errors = {EINTR, ENETDOWN, EPROTO, ENOPROTOOPT, EHOSTDOWN, ENONET, EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH};
    sluice::async_serve(
        acceptor, sessions, [&](tcp::socket, sluice::permit) { sessions.shutdown(); }, asio::detached);
    io.run();
    BOOST_TEST(accept_errors.empty());
    BOOST_TEST(errors == 0);
    BOOST_TEST(sessions.stats().completed == 1U);
}

BOOST_AUTO_TEST_CASE(a_scheduler_outlasts_an_executor_that_throws_for_long) {
    asio::io_context io;
    std::atomic<int> calls{0};
    std::atomic<int> failures{INT_MAX};
    std::atomic<int> errors{0};
    sluice::scheduler s(asio::any_io_executor(unreliable_executor{&io, &calls, &failures}), count_into(errors));
    const auto start = std::chrono::steady_clock::now();
    const auto f = s.schedule(0s, [] { return 7; });
    await([&] { return errors > 0 && std::chrono::steady_clock::now() > start + 150ms; });
    failures = 0;
    const auto guard = asio::make_work_guard(io); // this executor does not track work
    while (!f.is_done())
        io.run_one();
    BOOST_CHECK_EQUAL(f.get(), 7);
    BOOST_CHECK_EQUAL(errors, 1);
}

BOOST_AUTO_TEST_SUITE_END()
