// The limiter, against what Asio offers for the same job.

#include "harness.hpp"

#include <sluice/limiter.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/concurrent_channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

#include <latch>
#include <thread>

namespace bench {
namespace {

namespace asio = boost::asio;

template <class Context>
class strand_of {
public:
    explicit strand_of(Context& context) : strand_(context.get_executor()) {}
    void call(auto f) { asio::post(strand_, std::move(f)); }
    void spawn(auto f) { asio::co_spawn(strand_, std::move(f), asio::detached); }

private:
    asio::strand<typename Context::executor_type> strand_;
};

template <class Context>
class limiter_of {
public:
    explicit limiter_of(Context& context) : limiter_(context) {}
    void call(auto f) { limiter_.execute(std::move(f)); }
    void spawn(auto f) { limiter_.execute(std::move(f)); }

private:
    sluice::limiter limiter_;
};

// One thread offers `at_once` tasks, runs them, and does so again.
template <class Serial, class Offer>
double in_rounds(std::size_t tasks, std::size_t at_once, Offer offer) {
    asio::io_context io;
    Serial serial(io);
    std::size_t done = 0;
    const auto start = clock::now();
    while (done < tasks) {
        for (std::size_t i = 0; i < at_once; ++i)
            offer(serial, done);
        io.restart();
        io.run();
    }
    return nanoseconds_since(start, done);
}

// One thread offers, and a pool of two runs.
template <class Serial>
double flood(std::size_t tasks) {
    asio::thread_pool pool(2);
    Serial serial(pool);
    std::latch finished(1);
    std::size_t done = 0;
    const auto start = clock::now();
    for (std::size_t i = 0; i < tasks; ++i)
        serial.call([&done] { ++done; });
    serial.call([&finished] { finished.count_down(); });
    finished.wait();
    const double cost = nanoseconds_since(start, done);
    pool.join();
    return cost;
}

using channel = asio::experimental::concurrent_channel<void(boost::system::error_code)>;

// With `holds`, each user keeps the semaphore across a suspension, so the others must wait.
asio::awaitable<void> use_channel(channel& semaphore, std::size_t times, bool holds) {
    for (; times > 0; --times) {
        co_await semaphore.async_send(boost::system::error_code(), asio::use_awaitable);
        if (holds)
            co_await asio::post(semaphore.get_executor(), asio::use_awaitable);
        semaphore.try_receive([](boost::system::error_code) {});
    }
}

asio::awaitable<void> use_permits(sluice::limiter& semaphore, std::size_t times, bool holds) {
    const auto executor = co_await asio::this_coro::executor;
    for (; times > 0; --times) {
        const sluice::permit held = co_await semaphore.async_acquire();
        if (holds)
            co_await asio::post(executor, asio::use_awaitable);
    }
}

template <class Semaphore, class Use, class... Settings>
double acquires(std::size_t users, Use use, Settings... settings) {
    constexpr std::size_t total = 64'000;
    asio::io_context io;
    Semaphore semaphore(io, settings...);
    const auto start = clock::now();
    for (std::size_t i = 0; i < users; ++i)
        asio::co_spawn(io, use(semaphore, total / users, users > 1), asio::detached);
    io.run();
    return nanoseconds_since(start, total);
}

// A million tasks wait at once, in either case, so only the number of keys differs.
double keyed_tasks(std::size_t keys) {
    constexpr std::size_t tasks = 1'000'000;
    asio::io_context io;
    sluice::limiter limiter(io, {.limit = 16, .limit_per_key = 1});
    std::size_t done = 0;
    const auto start = clock::now();
    for (std::size_t i = 0; i < tasks; ++i)
        limiter.execute({.key = std::to_string(i % keys)}, [&done] { ++done; });
    io.run();
    return nanoseconds_since(start, done);
}

void compare_on_one_loop(const std::string& suffix) {
    using strand = strand_of<asio::io_context>;
    using limiter = limiter_of<asio::io_context>;
    const auto compare_rounds = [&](const std::string& row, std::size_t tasks, std::size_t at_once, auto offer) {
        compare(
            row + ", " + std::to_string(at_once) + " at a time" + suffix, "limiter",
            [&] { return in_rounds<strand>(tasks, at_once, offer); },
            [&] { return in_rounds<limiter>(tasks, at_once, offer); });
    };
    const auto call = [](auto& serial, std::size_t& done) { serial.call([&done] { ++done; }); };
    const auto spawn = [](bool suspends) {
        return [suspends](auto& serial, std::size_t& done) {
            serial.spawn([&done, suspends]() -> asio::awaitable<void> {
                if (suspends)
                    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
                ++done;
            });
        };
    };
    for (const std::size_t at_once : {1U, 1000U}) {
        compare_rounds("a limiter of 1 against a strand", 200'000, at_once, call);
        compare_rounds("a coroutine task against co_spawn on a strand", 50'000, at_once, spawn(false));
        compare_rounds("the same with a suspension", 50'000, at_once, spawn(true));
    }
    for (const std::size_t users : {1U, 64U}) {
        compare(
            "a permit against concurrent_channel, " + std::to_string(users) + " at a time" + suffix, "limiter",
            [&] { return acquires<channel>(users, use_channel, 1U); },
            [&] { return acquires<sluice::limiter>(users, use_permits); });
    }
}

} // namespace

void compare_limiter() {
    // Until a process starts a second thread, glibc's mutexes and shared_ptr use no atomic instructions.
    compare_on_one_loop(", no second thread");
    std::thread([] {}).join();
    compare_on_one_loop("");
    compare(
        "a limiter of 1 against a strand, flood on asio::thread_pool", "limiter",
        [] { return flood<strand_of<asio::thread_pool>>(200'000); },
        [] { return flood<limiter_of<asio::thread_pool>>(200'000); });
    compare(
        "a million keys against a thousand", "limiter", [] { return keyed_tasks(1000); },
        [] { return keyed_tasks(1'000'000); });
}

} // namespace bench
