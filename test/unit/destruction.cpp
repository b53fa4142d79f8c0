// Each pair of Sluice's objects and Asio's contexts is destroyed in each order that the manual allows, with every
// asynchronous operation pending. AddressSanitizer is the judge of most of it.

#include "support/coroutines.hpp"
#include "support/hosts.hpp"

#include <sluice/sluice.hpp>

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

using namespace test;

BOOST_AUTO_TEST_SUITE(destruction)

// The handlers run on `home`, and the tasks on `work`. Those may be one context.
enum part : std::size_t { home, work, the_limiter, the_scheduler, the_futures, the_promise, parts };
constexpr std::array part_names{"home", "work", "limiter", "scheduler", "futures", "promise"};

// It owns an I/O object, which must go before its context does.
struct handler {
    void operator()(auto&&...) { BOOST_ASSERT(!std::exchange(was_called, true)); }

    std::shared_ptr<int> alive;
    std::shared_ptr<asio::steady_timer> timer;
    bool was_called = false;
};

class world {
public:
    world(std::optional<host::kind> home_kind, host::kind work_kind)
        : work_(std::in_place, work_kind), on_work_(work_->executor), on_home_(on_work_) {
        if (home_kind)
            on_home_ = home_.emplace(*home_kind).executor;
        limiter_.emplace(on_work_, sluice::limiter_options{.limit = 2, .queue = sluice::queue::bounded(20)});
        scheduler_.emplace(on_work_);
        permit_ = limiter_->try_acquire();
        futures_.push_back(limiter_->submit(suspended_.task()).share());
        futures_.push_back(sluice::submit(on_work_, suspended_.task()).share());
        futures_.push_back(scheduler_->schedule(0s, suspended_.task()).share());
        suspended_.await_started(3);
        futures_.push_back(limiter_->submit(task_.task()).share());
        futures_.push_back(scheduler_->schedule(1h, task_.task()).share());
        futures_.push_back(promise_->get_future().share());
        futures_.push_back(futures_.back().then(on_work_, task_.task()).share());
        futures_.push_back(futures_.front().then(on_home_, task_.task()).share());
        witnesses_ = futures_;
        start_operations();
    }

    // What is built on a context goes before it.
    void destroy(part p) {
        if (p == home && !home_ && !has_own_home_)
            p = work;
        if (p == work) {
            destroy(the_limiter);
            destroy(the_scheduler);
        }
        const std::array<std::function<void()>, parts> destructors{
            [&] { home_.reset(); },      [&] { work_.reset(); },    [&] { limiter_.reset(); },
            [&] { scheduler_.reset(); }, [&] { futures_.clear(); }, [&] { promise_.reset(); }};
        destructors.at(p)();
        if (p == (has_own_home_ ? home : work))
            BOOST_TEST(handlers_.use_count() == 1);
    }

    void destroy_all_and_check() {
        for (std::size_t p = 0; p < parts; ++p)
            destroy(part(p));
        for (const sluice::shared_future<void>& f : witnesses_)
            BOOST_TEST(f.is_done());
        BOOST_TEST(task_.released());
        BOOST_TEST(suspended_.has_no_tasks());
    }

    // Lets the last reader of each outcome go with the futures.
    void forget_witnesses() { witnesses_.clear(); }

private:
    handler make_handler() const { return {handlers_, std::make_shared<asio::steady_timer>(on_home_)}; }
    auto bound() const { return asio::bind_executor(on_home_, make_handler()); }

    template <class Operation>
    static asio::awaitable<void> await_it(Operation operation, [[maybe_unused]] handler owned) {
        co_await operation(asio::use_awaitable);
    }

    // With a callback, and in a coroutine.
    template <class Operation>
    void start(Operation operation) {
        operation(bound());
        asio::co_spawn(on_home_, await_it(operation, make_handler()), asio::detached);
    }

    void start_operations_of(sluice::task_service& s, const coroutine<>& body) {
        start([&s, &body](auto token) { return s.async_submit(body, std::move(token)); });
        start([&s, &body](auto token) { return s.async_post(body, std::move(token)); });
        start([&s](auto token) { return s.async_await_shutdown(std::move(token)); });
        s.async_submit(body, asio::any_completion_handler<void(std::exception_ptr)>(bound()));
#if BOOST_VERSION >= 108600
        start([&s, &body](auto token) { return s.async_submit(body, asio::cancel_after(1h, std::move(token))); });
#endif
    }

    void start_operations() {
        has_own_home_ = home_.has_value();
        const coroutine<> body = suspended_.task();
        start_operations_of(*limiter_, body);
        if (work_->service)
            start_operations_of(*work_->service, body);
        start([this](auto token) { return limiter_->async_acquire(std::move(token)); });
        start([this](auto token) { return limiter_->async_await_termination(std::move(token)); });
        for (const sluice::shared_future<void>& f : futures_) {
            start([&f](auto token) { return f.async_wait(std::move(token)); });
            start([&f](auto token) { return f.async_get(std::move(token)); });
        }
        start([this](auto token) { return futures_.back().then(on_work_, nothing).async_get(std::move(token)); });
        group_.emplace(*limiter_).run(task_.task());
        start([this](auto token) { return group_->async_wait(std::move(token)); });
        (home_ ? *home_ : *work_).flush();
        (home_ ? *home_ : *work_).flush(); // co_spawn may have posted once more
        start([this](auto token) { return limiter_->async_drain(1h, std::move(token)); });
        start([this](auto token) { return sluice::async_drain(1h, std::tie(*limiter_), std::move(token)); });
        (home_ ? *home_ : *work_).flush();
        (home_ ? *home_ : *work_).flush();
    }

    const std::shared_ptr<int> handlers_ = std::make_shared<int>();
    const probe task_;
    const suspender suspended_;
    std::optional<host> home_;
    std::optional<host> work_;
    asio::any_io_executor on_work_;
    asio::any_io_executor on_home_;
    bool has_own_home_ = false;
    std::optional<sluice::limiter> limiter_;
    std::optional<sluice::scheduler> scheduler_;
    std::optional<sluice::promise<void>> promise_{std::in_place};
    std::optional<sluice::task_group> group_;
    sluice::permit permit_;
    std::vector<sluice::shared_future<void>> futures_;
    std::vector<sluice::shared_future<void>> witnesses_;
};

void destroy_each_pair(std::optional<host::kind> home_kind, host::kind work_kind) {
    for (std::size_t pair = 0; pair < parts * parts; ++pair) {
        const auto first = part(pair / parts), second = part(pair % parts);
        if (first == second)
            continue;
        BOOST_TEST_INFO_SCOPE("home: " << (home_kind ? host::name_of(*home_kind) : "the same")
                                       << ", work: " << host::name_of(work_kind) << ", " << part_names.at(first)
                                       << " before " << part_names.at(second));
        world w(home_kind, work_kind);
        if (first == the_futures || second == the_futures)
            w.forget_witnesses();
        w.destroy(first);
        w.destroy(second);
        w.destroy_all_and_check();
    }
}

BOOST_AUTO_TEST_CASE(on_one_context) {
    for (const host::kind k : host::all)
        destroy_each_pair(std::nullopt, k);
}

BOOST_AUTO_TEST_CASE(on_two_contexts) {
    for (const host::kind home_kind : host::all) {
        for (const host::kind work_kind : host::all)
            destroy_each_pair(home_kind, work_kind);
    }
}

BOOST_AUTO_TEST_CASE(a_context_goes_just_as_its_operations_complete) {
    sluice::executor_service db({.core_threads = 1});
    for (int round = 0; round < 400; ++round) {
        const probe handlers;
        std::optional<host> home(std::in_place, host::all.at(static_cast<std::size_t>(round % 4)));
        const blocker hold;
        hold.occupy(db);
        for (int i = 0; i < 10; ++i) {
            const asio::any_io_executor where = i % 2 == 0 ? home->executor : asio::make_strand(home->executor);
            const auto done = [&] { return asio::bind_executor(where, [f = handlers.task()](auto...) { f(); }); };
            db.async_submit(nothing, done());
#if BOOST_VERSION >= 108600
            db.async_submit(nothing, asio::cancel_after(i * 50us, done()));
#endif
        }
        race([&] { hold.release(); }, [&] { home.reset(); });
        BOOST_TEST_REQUIRE(handlers.released());
    }
}

asio::awaitable<void> lend_a_variable(sluice::executor_service& db) {
    std::string variable(100, 'x');
    auto use = [&variable] { variable += 'y'; };
    co_await db.async_submit(use);
}

BOOST_AUTO_TEST_CASE(a_coroutine_that_goes_with_its_context_withdraws_its_task_and_a_callback_does_not) {
    sluice::executor_service db({.core_threads = 1});
    const blocker hold;
    hold.occupy(db);
    const probe audit;
    {
        asio::io_context io;
        asio::co_spawn(io, lend_a_variable(db), asio::detached);
        db.async_submit(audit.task(), asio::bind_executor(io, asio::detached));
        io.poll();
    }
    hold.release();
    db.join();
    BOOST_TEST(db.stats().cancelled == 1U);
    BOOST_TEST(audit.runs() == 1);
}

BOOST_AUTO_TEST_CASE(the_handler_of_async_serve_goes_with_its_context) {
    asio::io_context io;
    asio::ip::tcp::acceptor acceptor(io, {asio::ip::address_v4::loopback(), 0});
    sluice::limiter sessions(io);
    const probe done;
    for (const host::kind k : host::all) {
        std::optional<host> home(std::in_place, k);
        sluice::async_serve(
            acceptor, sessions, [](asio::ip::tcp::socket, sluice::permit) {},
            asio::bind_executor(home->executor, [f = done.task()](error_code) { f(); }));
        io.poll();
        home.reset();
        BOOST_TEST(done.released());
    }
    sessions.shutdown();
    io.run();
    BOOST_TEST(done.runs() == 0);
}

BOOST_AUTO_TEST_CASE(a_scheduler_waits_for_the_functions_that_other_threads_are_running) {
    sluice::thread_pool pool(3);
    std::atomic<int> started{0}, ended{0};
    const auto run = [&] {
        ++started;
        run_until_stopped();
        for (int i = 0; i < 1000; ++i)
            std::this_thread::yield();
        ++ended;
    };
    const suspender stubborn;
    {
        sluice::scheduler scheduler(pool);
        scheduler.schedule(0s, run);
        scheduler.schedule_with_fixed_delay(0s, 1h, run);
        scheduler.schedule(0s, stubborn.task(true));
        stubborn.await_started();
        await([&] { return started == 2; });
    }
    BOOST_TEST(ended == 2);
    BOOST_TEST(stubborn.finished() == 0);
}

BOOST_AUTO_TEST_CASE(a_drain_names_the_running_tasks_while_they_end) {
    const std::string label = "a label that is too long for a small string";
    sluice::thread_pool pool(1);
    for (int round = 0; round < 200; ++round) {
        sluice::limiter l(pool);
        sluice::permit gate = l.try_acquire();
        for (int i = 0; i < 200; ++i)
            l.execute({.label = label}, nothing);
        gate.release();
        while (l.stats().completed < 2)
            std::this_thread::yield();
        for (const std::string& running : l.async_drain(0s, asio::use_future).get().still_running)
            BOOST_TEST_REQUIRE(running == label);
        BOOST_TEST(l.await_termination());
    }
}

BOOST_AUTO_TEST_SUITE_END()
