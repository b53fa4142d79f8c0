// What async_serve does when its limiter is shut down.

#include "support/server.hpp"

#include <sluice/io_pool.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/use_future.hpp>

#include <filesystem>

using namespace test;

BOOST_AUTO_TEST_SUITE(serve_shutdown)

using namespace test::serving;

struct draining_server : server {
    using server::server;

    void connect(int count) {
        for (int i = 0; i < count; ++i)
            server::connect();
    }

    void drain(sluice::duration grace) {
        sessions.async_drain(grace, [this](sluice::drain_report r) { report = std::move(r); });
    }

    // Waits until the oldest client is being served, and ends its connection.
    void finish_first(bool use_callback) {
        tcp::socket& client = clients.front();
        run_until([&] { return use_callback ? !held.empty() : client.available() > 0; });
        if (use_callback) {
            BOOST_TEST(held.front().first.remote_endpoint() == client.local_endpoint());
            held.pop_front();
        }
        clients.pop_front();
    }

    sluice::drain_report await_report() {
        run_until([&] { return report.has_value(); });
        return report.value_or(sluice::drain_report());
    }

    std::optional<sluice::drain_report> report;
};

BOOST_AUTO_TEST_CASE(the_backlog_is_served_in_order_as_places_come_free_whatever_the_queue) {
    const sluice::limiter_options cases[] = {
        {.limit = 2},
        {.limit = 2, .queue = sluice::queue::handoff()},
        {.limit = 2, .queue = sluice::queue::priority(1)},
        {.limit = 2, .queue = sluice::queue::bounded(1), .on_reject = sluice::reject::discard_oldest},
        {.limit = 2, .limit_per_key = 1, .queue_per_key = 0},
        {.limit = 2, .shed = sluice::shedding{1ms, 1ms}},
    };
    for (const sluice::limiter_options& settings : cases) {
        for (const bool use_callback : {false, true}) {
            draining_server s(settings);
            const tcp::endpoint address = s.acceptor.local_endpoint();
            s.start(use_callback);
            s.io.poll();
            s.connect(10);
            s.drain(1000h);
            BOOST_TEST(s.await_end() == error_code());
            BOOST_TEST(!s.acceptor.is_open());
            error_code refusal;
            tcp::socket(s.io).connect(address, refusal);
#ifdef SLUICE_WINDOWS // Wine keeps a closed socket until Asio's thread has come out of its select()
            while (refusal != asio::error::connection_refused)
                tcp::socket(s.io).connect(address, refusal);
#endif
            BOOST_TEST(refusal == error_code(asio::error::connection_refused));
            BOOST_TEST(s.sessions.stats().active == 2U);
            BOOST_TEST(s.sessions.stats().queued == 8U);

            while (!s.clients.empty()) {
                BOOST_TEST(!s.report.has_value());
                BOOST_TEST(!s.sessions.evict_oldest().has_value());
                BOOST_TEST(s.sessions.stats().active <= 2U);
                s.clock.advance(1h);
                s.finish_first(use_callback);
            }
            BOOST_TEST(s.await_report().clean);
            BOOST_TEST(s.sessions.stats().completed == 10U);
            BOOST_TEST(adds_up(s.sessions.stats()));
            BOOST_TEST(s.errors.empty());
        }
    }
}

BOOST_AUTO_TEST_CASE(no_client_is_lost_whatever_the_loop_was_doing) {
    enum state { not_begun, awaits_client, awaits_place, has_place, states };
    for (int when = not_begun; when < states; ++when) {
        draining_server s;
        sluice::permit only = s.sessions.try_acquire();
        s.start();
        if (when >= awaits_client)
            s.io.poll();
        s.connect(2);
        if (when >= awaits_place)
            s.notice_client();
        if (when == has_place)
            only.release();
        s.drain(1h);
        BOOST_TEST(s.await_end() == error_code());
        only.release();
        s.finish_first(false);
        s.finish_first(false);
        BOOST_TEST(s.await_report().clean);
        s.work.reset();
        s.io.run(); // it has left no work behind
    }
}

BOOST_AUTO_TEST_CASE(the_backlog_waits_behind_queued_tasks_and_keeps_to_the_rate) {
    draining_server s({.limit = 10, .rate = sluice::rate{1, 1s}});
    s.sessions.execute(nothing);
    const auto queued = s.sessions.submit(nothing);
    s.start();
    s.connect(1);
    s.sessions.shutdown();
    BOOST_TEST(s.await_end() == error_code());
    s.clock.advance(1s);
    s.io.poll();
    BOOST_TEST(queued.is_done());
    BOOST_TEST(s.sessions.stats().queued == 1U);
    s.clock.advance(1s);
    s.finish_first(false);
}

BOOST_AUTO_TEST_CASE(clients_that_have_sent_something_go_before_silent_ones) {
    draining_server s;
    s.start(true);
    s.connect(4);
    for (const std::size_t speaker : {1U, 3U})
        asio::write(s.clients[speaker], asio::buffer("?", 1));
    s.drain(1h);
    for (const std::size_t next : {1U, 3U, 0U, 2U}) {
        s.run_until([&] { return !s.held.empty(); });
        BOOST_TEST(s.held.front().first.remote_endpoint() == s.clients[next].local_endpoint());
        s.held.clear();
    }
    BOOST_TEST(s.await_report().clean);
}

BOOST_AUTO_TEST_CASE(the_deadline_counts_the_clients_that_it_cuts_off) {
    for (const bool use_callback : {false, true}) {
        draining_server s({.limit = 2});
        s.start(use_callback);
        s.connect(7);
        s.drain(10s);
        BOOST_TEST(s.await_end() == error_code());
        s.clock.advance(10s);
        const sluice::drain_report report = s.await_report();
        BOOST_TEST(!report.clean);
        BOOST_TEST(report.dropped == 5U);
        BOOST_TEST(report.still_running.size() == 2U);
        BOOST_TEST(read_byte(s.clients.back()) == 0);
        s.held.clear();
        s.run_until([&] { return s.sessions.is_terminated(); });
        BOOST_TEST(adds_up(s.sessions.stats()));
        BOOST_TEST(s.errors.empty());
    }
}

BOOST_AUTO_TEST_CASE(a_drain_is_not_clean_until_the_loop_has_looked_at_the_backlog) {
    draining_server s;
    s.start();
    s.connect(1);
    s.drain(1s);
    s.clock.advance(1s);
    BOOST_TEST(!s.await_report().clean);
}

BOOST_AUTO_TEST_CASE(after_shutdown_now_it_only_closes) {
    draining_server s;
    s.start();
    s.io.poll();
    s.connect(3);
    s.sessions.shutdown_now();
    BOOST_TEST(s.await_end() == error_code());
    BOOST_TEST(!s.acceptor.is_open());
    BOOST_TEST(s.sessions.stats().submitted == 0U);
}

BOOST_AUTO_TEST_CASE(a_cancel_leaves_the_acceptor_alone_even_if_a_shutdown_follows) {
    draining_server s;
    s.start();
    s.io.poll();
    s.connect(1);
    s.cancel.emit(asio::cancellation_type::terminal);
    s.drain(1h);
    BOOST_TEST(s.await_end() == aborted());
    BOOST_TEST(s.await_report().clean);
    BOOST_TEST(s.acceptor.accept().remote_endpoint() == s.clients[0].local_endpoint());
}

BOOST_AUTO_TEST_CASE(a_loop_that_starts_after_the_shutdown_still_closes) {
    for (const bool has_task : {false, true}) {
        draining_server s;
        const sluice::permit busy = has_task ? s.sessions.try_acquire() : sluice::permit();
        s.connect(1);
        s.sessions.shutdown();
        s.start();
        BOOST_TEST(s.await_end() == error_code());
        BOOST_TEST(!s.acceptor.is_open());
        BOOST_TEST(s.sessions.stats().queued == (has_task ? 1U : 0U));
    }
}

// Each client that the loop goes for has been taken by another process, and yet there is always one more.
BOOST_AUTO_TEST_CASE(it_closes_though_the_backlog_never_empties) {
    draining_server s;
    s.connect(1);
    struct outrun final : sluice::detail::listener_for<tcp::acceptor, task_handler> {
        using listener_for::listener_for;

        sluice::detail::connection accept(error_code& error) override {
            error = asio::error::would_block;
            return sluice::detail::connection();
        }
    };
    const auto source = std::make_shared<outrun>(s.acceptor, greet<tcp::socket>);
    sluice::detail::start_serving(source, s.io.get_executor(), dispatcher_of(s.sessions));
    s.sessions.shutdown();
    s.run_until([&] { return !s.acceptor.is_open(); });
    BOOST_TEST(s.sessions.is_terminated());
}

#ifdef SLUICE_LINUX_CALLS // the length of the backlog is Linux's
BOOST_AUTO_TEST_CASE(it_takes_at_most_one_backlog_from_clients_that_keep_coming) {
    draining_server s({.limit = 1000});
    s.acceptor.listen(4);
    s.connect(2);
    struct flooded final : sluice::detail::listener_for<tcp::acceptor, task_handler> {
        explicit flooded(server& s) : listener_for(s.acceptor, greet<tcp::socket>), target(s) {}

        sluice::detail::connection accept(error_code& error) override {
            target.connect();
            return listener_for::accept(error);
        }

        server& target;
    };
    sluice::detail::start_serving(std::make_shared<flooded>(s), s.io.get_executor(), dispatcher_of(s.sessions));
    s.sessions.shutdown();
    s.run_until([&] { return !s.acceptor.is_open(); });
    BOOST_TEST(s.sessions.stats().submitted == 5U);
}
#endif

BOOST_AUTO_TEST_CASE(every_loop_on_the_acceptor_completes_with_success) {
    for (int round = 0; round < 30; ++round) {
        sluice::io_pool loop({.loops = 1, .threads_per_loop = 3});
        tcp::acceptor acceptor(loop[0], any_port());
        sluice::limiter stopping(loop[0], {.limit = 2});
        sluice::limiter other(loop[0], {.limit = 2});
        std::atomic<int> served{0};
        journal<error_code> results;
        const callback count = [&](tcp::socket, sluice::permit) { ++served; };
        for (sluice::limiter* sessions : {&stopping, &other, &stopping})
            sluice::async_serve(acceptor, *sessions, count, completion({}, [&](error_code e) { results.add(e); }));
        std::deque<tcp::socket> clients;
        for (int i = 0; i < 8; ++i)
            clients.emplace_back(loop[0]).connect(acceptor.local_endpoint());
        loop.start();
        stopping.shutdown();
        loop.join();
        CHECK_ITEMS(results.items(), error_code(), error_code(), error_code());
        BOOST_TEST(served == 8);
    }
}

BOOST_AUTO_TEST_CASE(its_handler_may_open_the_acceptor_again) {
    draining_server s;
    sluice::limiter next(s.io);
    const auto serve_again = [&](error_code) {
        s.acceptor = tcp::acceptor(s.io, any_port());
        sluice::async_serve(s.acceptor, next, task_handler(greet<tcp::socket>), s.on_end());
    };
    sluice::async_serve(s.acceptor, s.sessions, task_handler(greet<tcp::socket>), completion({}, serve_again));
    s.drain(1h);
    BOOST_TEST(s.await_report().clean);
    s.connect(1);
    s.finish_first(false);
    BOOST_TEST(!s.result.has_value());
}

#ifdef SLUICE_POSIX // local sockets are POSIX's, and Wine has none
BOOST_AUTO_TEST_CASE(the_backlog_of_a_local_socket_is_served) {
    using local = asio::local::stream_protocol;
    sluice::io_pool loops({.loops = 2});
    const local::endpoint address(std::filesystem::temp_directory_path() / ("sluice-backlog-" + process_id()));
    const auto removal = on_destruction([&] { std::filesystem::remove(address.path()); });
    local::acceptor acceptor(loops[0], address);
    sluice::limiter sessions(loops, {.limit = 3});
    std::deque<local::socket> clients;
    for (int i = 0; i < 10; ++i) {
        clients.emplace_back(loops[0]).connect(address);
        clients.back().shutdown(local::socket::shutdown_send);
    }
    sluice::async_serve(acceptor, sessions, greet<local::socket>, asio::detached);
    auto report = sessions.async_drain(1h, asio::use_future);
    loops.run();
    BOOST_TEST(report.get().clean);
    BOOST_TEST(!acceptor.is_open());
    for (local::socket& client : clients)
        BOOST_TEST(read_byte(client) == '!');
}
#endif

BOOST_AUTO_TEST_CASE(a_wait_for_termination_on_the_only_thread_is_refused) {
    sluice::io_pool loop({.loops = 1});
    tcp::acceptor acceptor(loop[0], any_port());
    sluice::limiter sessions(loop);
    sluice::async_serve(acceptor, sessions, task_handler(greet<tcp::socket>), asio::detached);
    asio::post(loop[0], [&] {
        sessions.wait_idle();
        CHECK_ERRC(sessions.join(), sluice::errc::would_deadlock);
        sessions.shutdown();
    });
    loop.run();
    BOOST_TEST(sessions.is_terminated());
}

#ifdef TEST_DESCRIPTOR_LIMIT
BOOST_AUTO_TEST_CASE(with_no_descriptors_it_takes_each_client_when_the_last_has_left) {
    for (const bool use_callback : {false, true}) {
        draining_server s({.limit = 10});
        s.start(use_callback);
        s.io.poll();
        s.connect(4);
        const descriptor_limit none(descriptor_limit::lowest_free());
        s.drain(1h);
        s.run_until([&] { return s.errors.size() >= 2; });
        BOOST_TEST(system_code_of(s.errors[0]) == error_code(asio::error::no_descriptors));
        BOOST_TEST(!s.result.has_value());
        s.clients.pop_back();
        while (!s.clients.empty())
            s.finish_first(use_callback);
        BOOST_TEST(s.await_end() == error_code());
        s.held.clear();
        BOOST_TEST(s.await_report().clean);
        BOOST_TEST(s.sessions.stats().completed == 4U);
    }
}

BOOST_AUTO_TEST_CASE(the_backlog_leaves_descriptors_for_the_sessions) {
    draining_server s({.limit = 2});
    int files_opened = 0;
    const task_handler uses_a_file = [&](tcp::socket) -> asio::awaitable<void> {
        const int file = dup(STDOUT_FILENO);
        files_opened += file >= 0;
        co_await asio::post(s.io, asio::use_awaitable);
        close(file);
    };
    sluice::async_serve(s.acceptor, s.sessions, uses_a_file, s.on_end());
    s.connect(60);
    const descriptor_limit few(descriptor_limit::lowest_free() + 12);
    s.drain(1h);
    BOOST_TEST(s.await_report().clean);
    BOOST_TEST(files_opened == 60);
    BOOST_TEST(s.errors.empty());
}

BOOST_AUTO_TEST_CASE(with_no_descriptors_it_tries_until_the_deadline) {
    draining_server s;
    s.start();
    s.io.poll();
    s.connect(3);
    const descriptor_limit none(3);
    s.drain(10s);
    s.run_until([&] { return s.errors.size() >= 2; });
    s.clock.advance(10s);
    const sluice::drain_report report = s.await_report();
    BOOST_TEST(!report.clean);
#ifdef SLUICE_LINUX_CALLS
    BOOST_TEST(report.dropped == 3U);
#else // the system may not count the backlog
    BOOST_TEST(report.dropped >= 1U);
#endif
    BOOST_TEST(s.await_end() == error_code());
    BOOST_TEST(!s.acceptor.is_open());
}

BOOST_AUTO_TEST_CASE(with_no_descriptors_and_no_clients_it_closes_at_once) {
    draining_server s;
    s.start();
    const descriptor_limit none(3);
    s.drain(1h);
    BOOST_TEST(s.await_report().clean);
    BOOST_TEST(s.errors.empty());
}
#endif

BOOST_AUTO_TEST_SUITE_END()
