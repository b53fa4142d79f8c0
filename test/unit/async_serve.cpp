#include "support/server.hpp"

#include <sluice/io_pool.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/strand.hpp>

#include <filesystem>

using namespace test;

BOOST_AUTO_TEST_SUITE(async_serve)

using namespace test::serving;

static_assert(sluice::connection_handler<task_handler, tcp>);
static_assert(sluice::connection_handler<callback, tcp>);
static_assert(!sluice::connection_handler<void (*)(tcp::socket), tcp>);
static_assert(!sluice::connection_handler<asio::awaitable<void> (*)(tcp::socket, sluice::permit), tcp>);
static_assert(!sluice::connection_handler<task_handler, asio::local::stream_protocol>);

BOOST_AUTO_TEST_CASE(a_coroutine_handler_is_a_task_and_its_socket_has_that_executor) {
    server s;
    bool same_executor = false;
    bool is_task = false;
    const task_handler handler = [&](tcp::socket socket) -> asio::awaitable<void> {
        const asio::any_io_executor own = co_await asio::this_coro::executor;
        same_executor = socket.get_executor() == own;
        is_task = sluice::this_task::get_stop_token().stop_possible();
        co_await greet(std::move(socket));
    };
    sluice::async_serve(s.acceptor, s.sessions, handler, s.on_end());
    tcp::socket& client = s.connect();
    s.await_accepted(1);
    BOOST_TEST(read_byte(client) == '!');
    BOOST_TEST(same_executor);
    BOOST_TEST(is_task);
    BOOST_TEST(s.sessions.stats().active == 1U);
    client.close();
    s.run_until([&] { return s.sessions.stats().completed == 1; });
    BOOST_TEST(adds_up(s.sessions.stats()));
}

BOOST_AUTO_TEST_CASE(at_the_limit_clients_wait_in_the_backlog) {
    for (const bool use_callback : {false, true}) {
        server s({.limit = 2});
        s.start(use_callback);
        for (int i = 0; i < 4; ++i)
            s.connect();
        s.await_accepted(2);
        s.notice_client();
        BOOST_TEST(s.sessions.stats().submitted == 2U);
        BOOST_TEST(s.sessions.stats().active == 2U);
        BOOST_TEST(s.acceptor.accept().remote_endpoint() == s.clients[2].local_endpoint());

        s.clients[0].close();
        if (use_callback)
            s.held.pop_front();
        s.await_accepted(3);
        BOOST_TEST(s.sessions.stats().active == 2U);
        BOOST_TEST(s.errors.empty());
    }
}

BOOST_AUTO_TEST_CASE(waiting_for_a_client_takes_no_place) {
    server s;
    s.start();
    s.io.poll();
    BOOST_TEST(s.sessions.stats().submitted == 0U);
    BOOST_TEST(static_cast<bool>(s.sessions.try_acquire()));
}

BOOST_AUTO_TEST_CASE(a_place_is_given_back_if_someone_else_took_the_client) {
    server s;
    sluice::permit only = s.sessions.try_acquire();
    s.start();
    s.connect();
    s.notice_client();
    s.acceptor.accept();
    only.release();
    s.io.poll();
    BOOST_TEST(s.sessions.stats().submitted == 1U);
    BOOST_TEST(static_cast<bool>(s.sessions.try_acquire()));
    BOOST_TEST(s.errors.empty());
}

BOOST_AUTO_TEST_CASE(its_wait_for_a_place_is_never_refused_evicted_or_shed) {
    const sluice::limiter_options cases[] = {
        {.queue = sluice::queue::handoff()},
        {.queue = sluice::queue::bounded(1), .on_reject = sluice::reject::discard_oldest},
        {.shed = sluice::shedding{1ms, 1ms}},
    };
    for (const sluice::limiter_options& settings : cases) {
        server s(settings);
        sluice::permit only = s.sessions.try_acquire();
        s.start();
        tcp::socket& client = s.connect();
        s.notice_client();
        BOOST_TEST(!s.sessions.evict_oldest().has_value());
        for (int i = 0; i < 3; ++i) {
            thrown_by([&] { s.sessions.execute(nothing); });
            s.clock.advance(1h);
        }
        only.release();
        s.run_until([&] { return client.available() > 0; });
        BOOST_TEST(s.errors.empty());
        BOOST_TEST(!s.result.has_value());
    }
}

BOOST_AUTO_TEST_CASE(it_keeps_to_the_limiters_rate) {
    server s({.limit = 10, .rate = sluice::rate{1, 1s}});
    s.start();
    s.connect();
    s.connect();
    s.await_accepted(1);
    s.notice_client();
    BOOST_TEST(s.sessions.stats().submitted == 1U);
    s.clock.advance(1s);
    s.await_accepted(2);
}

BOOST_AUTO_TEST_CASE(a_handlers_exception_goes_to_on_error_and_the_loop_goes_on) {
    for (const bool use_callback : {false, true}) {
        server s;
        const task_handler throwing = [](tcp::socket) -> asio::awaitable<void> { co_return explode(); };
        if (use_callback)
            sluice::async_serve(s.acceptor, s.sessions, callback([](auto, auto) { explode(); }), s.on_end());
        else
            sluice::async_serve(s.acceptor, s.sessions, throwing, s.on_end());
        s.connect();
        s.connect();
        s.run_until([&] { return s.errors.size() == 2; });
        BOOST_CHECK_THROW(std::rethrow_exception(s.errors[1]), boom);
        BOOST_TEST(read_byte(s.clients[1]) == 0);
        BOOST_TEST(s.sessions.stats().active == 0U);
    }
}

// Linux cannot be made to abort a connection in the backlog, so accept() itself is replaced.
BOOST_AUTO_TEST_CASE(a_failure_to_accept_goes_to_on_error_and_the_loop_goes_on) {
    struct failing final : sluice::detail::listener_for<tcp::acceptor, task_handler> {
        using listener_for::listener_for;

        sluice::detail::connection accept(error_code& error) override {
            if (failures_left-- <= 0)
                return listener_for::accept(error);
            error = failure;
            return sluice::detail::connection();
        }

        error_code failure;
        int failures_left = 3;
    };
    for (const auto failure : {asio::error::connection_aborted, asio::error::no_descriptors, asio::error::no_memory}) {
        server s;
        const auto source = std::make_shared<failing>(s.acceptor, greet<tcp::socket>);
        source->failure = failure;
        sluice::detail::start_serving(source, s.io.get_executor(), dispatcher_of(s.sessions));
        s.connect();
        const auto began = std::chrono::steady_clock::now();
        s.await_accepted(1);
        if (failure != asio::error::connection_aborted)
            BOOST_TEST((std::chrono::steady_clock::now() - began) / 1ms >= 5 + 10 + 20);
        BOOST_REQUIRE_EQUAL(s.errors.size(), 3U);
        BOOST_TEST(system_code_of(s.errors[0]) == error_code(failure));
    }
}

#ifdef TEST_DESCRIPTOR_LIMIT
BOOST_AUTO_TEST_CASE(it_outlasts_a_lack_of_descriptors) {
    server s;
    s.start();
    tcp::socket& client = s.connect();
    {
        const descriptor_limit none(3);
        s.run_until([&] { return s.errors.size() >= 2; });
    }
    BOOST_TEST(system_code_of(s.errors[0]) == error_code(asio::error::no_descriptors));
    BOOST_TEST(static_cast<bool>(s.sessions.try_acquire()));
    s.await_accepted(2);
    BOOST_TEST(read_byte(client) == '!');
}

BOOST_AUTO_TEST_CASE(no_client_is_lost_to_a_loop_that_cannot_open_its_reactor) {
    server s;
    asio::io_context unused;
    sluice::limiter sessions(unused, s.recording_errors({}));
    sluice::async_serve(s.acceptor, sessions, task_handler(greet<tcp::socket>), s.on_end());
    tcp::socket& client = s.connect();
    {
        const descriptor_limit one_more(descriptor_limit::lowest_free() + 1);
        s.run_until([&] { return !s.errors.empty() || sessions.stats().submitted == 1; });
    }
    BOOST_TEST(!s.errors.empty());
    s.run_until([&] { return sessions.stats().submitted == 1; });
    unused.poll();
    BOOST_TEST(read_byte(client) == '!');
    sessions.shutdown();
    BOOST_TEST(s.await_end() == error_code());
}
#endif

BOOST_AUTO_TEST_CASE(each_abrupt_end_works_in_each_state) {
    const std::pair<void (*)(server&), error_code> endings[] = {
        {[](server& s) { s.sessions.shutdown_now(); }, {}},
        {[](server& s) { s.cancel.emit(asio::cancellation_type::terminal); }, aborted()},
        {[](server& s) { s.cancel.emit(asio::cancellation_type::total); }, aborted()},
        {[](server& s) { s.acceptor.close(); }, aborted()},
    };
    enum state { not_begun, awaits_client, awaits_place, has_place, states };
    for (const auto& [end, expected] : endings) {
        for (int when = not_begun; when < states; ++when) {
            BOOST_TEST_CONTEXT("state " << when << ", expecting " << expected) {
                server s;
                sluice::permit only = s.sessions.try_acquire();
                s.start();
                if (when >= awaits_client)
                    s.io.poll();
                if (when >= awaits_place) {
                    s.connect();
                    s.notice_client();
                }
                if (when == has_place)
                    only.release();
                end(s);
                BOOST_TEST(!s.result.has_value());
                BOOST_TEST(s.await_end() == expected);
                BOOST_TEST(s.sessions.stats().submitted == 1U);
                BOOST_TEST(s.errors.empty());

                // It has left behind neither work nor a place.
                only.release();
                s.work.reset();
                s.io.run();
                s.sessions.shutdown();
                BOOST_TEST(s.sessions.is_terminated());
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(a_cancel_leaves_connections_and_the_backlog_alone) {
    server s;
    s.start();
    s.connect();
    s.connect();
    s.await_accepted(1);
    s.cancel.emit(asio::cancellation_type::terminal);
    BOOST_TEST(s.await_end() == aborted());
    BOOST_TEST(s.sessions.stats().active == 1U);
    s.start();
    s.clients[0].close();
    s.await_accepted(2);
    BOOST_TEST(read_byte(s.clients[1]) == '!');
}

BOOST_AUTO_TEST_CASE(shutdown_now_stops_the_connections) {
    server s;
    s.start();
    s.connect();
    s.await_accepted(1);
    s.sessions.shutdown_now();
    s.run_until([&] { return s.sessions.is_terminated(); });
    BOOST_TEST(read_byte(s.clients[0]) == '!');
    BOOST_TEST(read_byte(s.clients[0]) == 0);
    BOOST_TEST(s.errors.empty());
}

BOOST_AUTO_TEST_CASE(misuse_gets_an_error) {
    server s;
    CHECK_INVALID(sluice::async_serve(s.acceptor, s.sessions, task_handler(), s.on_end()), "is empty");
    s.acceptor.close();
    s.acceptor.open(tcp::v4());
    s.start();
    BOOST_TEST(s.await_end() == error_code(asio::error::invalid_argument));
}

BOOST_AUTO_TEST_CASE(the_handler_is_released_also_if_the_context_goes_first) {
    for (const bool has_waiting_client : {false, true}) {
        const auto captured = std::make_shared<int>();
        {
            server s;
            const callback handler = [&s, captured](tcp::socket socket, sluice::permit p) {
                s.held.emplace_back(std::move(socket), std::move(p));
            };
            sluice::async_serve(s.acceptor, s.sessions, handler, s.on_end());
            s.connect();
            s.await_accepted(1);
            if (has_waiting_client) {
                s.connect();
                s.notice_client();
            }
        }
        BOOST_TEST(captured.use_count() == 1);
    }
}

BOOST_AUTO_TEST_CASE(it_can_be_awaited) {
    server s;
    s.connect().shutdown(tcp::socket::shutdown_send);
    const auto serve = [&]() -> asio::awaitable<void> {
        auto move_only = [&s, owned = std::make_unique<int>()](tcp::socket socket) {
            s.sessions.shutdown();
            return greet(std::move(socket));
        };
        co_await sluice::async_serve(s.acceptor, s.sessions, std::move(move_only));
        s.result.emplace();
    };
    asio::co_spawn(s.io, serve, asio::detached);
    s.work.reset();
    s.io.run();
    BOOST_TEST(s.result.has_value());
    BOOST_TEST(read_byte(s.clients[0]) == '!');
    BOOST_TEST(s.sessions.is_terminated());
}

#ifdef SLUICE_POSIX // local sockets are POSIX's, and Wine has none
BOOST_AUTO_TEST_CASE(it_serves_local_sockets) {
    using local = asio::local::stream_protocol;
    const auto path = std::filesystem::temp_directory_path() / ("sluice-serve-" + process_id());
    std::filesystem::remove(path);
    asio::io_context io;
    local::acceptor acceptor(io, path.string());
    sluice::limiter sessions(io);
    local::socket client(io);
    client.connect(acceptor.local_endpoint());
    client.shutdown(local::socket::shutdown_send);
    std::filesystem::remove(path);

    const auto serve_one = [&sessions](local::socket socket) {
        sessions.shutdown();
        return greet(std::move(socket));
    };
    sluice::async_serve(acceptor, sessions, serve_one, asio::detached);
    io.run();
    BOOST_TEST(read_byte(client) == '!');
    BOOST_TEST(sessions.is_terminated());
}
#endif

BOOST_AUTO_TEST_CASE(on_an_io_pool_the_socket_is_on_the_loop_of_its_task) {
    for (const bool use_callback : {false, true}) {
        sluice::io_pool loops({.loops = 3});
        sluice::limiter sessions(loops, {.limit = 6});
        tcp::acceptor acceptor(loops[0], any_port());
        journal<std::size_t> seen;
        journal<std::shared_ptr<sluice::permit>> permits;
        const auto note_loop = [&](tcp::socket& socket) {
            for (std::size_t i = 0; i < loops.size(); ++i) {
                if (loops[i].get_executor().running_in_this_thread() &&
                    &asio::query(socket.get_executor(), asio::execution::context) == &loops[i])
                    seen.add(i);
            }
        };
        const task_handler as_task = [&](tcp::socket socket) {
            note_loop(socket);
            return greet(std::move(socket));
        };
        const callback with_permit = [&](tcp::socket socket, sluice::permit p) {
            note_loop(socket);
            permits.add(std::make_shared<sluice::permit>(std::move(p)));
        };
        if (use_callback)
            sluice::async_serve(acceptor, sessions, with_permit, completion({}, [](error_code) {}));
        else
            sluice::async_serve(acceptor, sessions, as_task, completion({}, [](error_code) {}));

        std::deque<tcp::socket> clients;
        for (int i = 0; i < 6; ++i)
            clients.emplace_back(loops[0]).connect(acceptor.local_endpoint());
        loops.start();
        for (tcp::socket& client : clients)
            read_byte(client);
        std::vector<std::size_t> used = seen.items();
        std::ranges::sort(used);
        CHECK_ITEMS(used, 0, 0, 1, 1, 2, 2);
        sessions.shutdown_now();
        loops.join();
    }
}

// Handlers posted to a socket's executor from its own handler would start on the other threads, if they could.
BOOST_AUTO_TEST_CASE(on_several_threads_sockets_are_serial_and_the_end_races_with_clients) {
    for (int round = 0; round < 30; ++round) {
        sluice::io_pool loop({.loops = 1, .threads_per_loop = 3});
        sluice::limiter sessions(loop[0], {.limit = 2});
        tcp::acceptor acceptor(asio::make_strand(loop[0]), any_port());
        std::atomic<int> overlaps{0};
        const auto provoke = [&](tcp::socket& socket) {
            const auto is_inside = std::make_shared<std::atomic<bool>>(true);
            asio::post(socket.get_executor(), [&overlaps, is_inside] { overlaps += *is_inside; });
            std::this_thread::yield();
            *is_inside = false;
        };
        const task_handler as_task = [&](tcp::socket socket) -> asio::awaitable<void> { co_return provoke(socket); };
        const callback with_permit = [&](tcp::socket socket, sluice::permit) { provoke(socket); };
        asio::cancellation_signal cancel;
        journal<error_code> results;
        const completion on_end(cancel.slot(), [&](error_code e) { results.add(e); });
        if (round % 2 == 0)
            sluice::async_serve(acceptor, sessions, with_permit, completion(on_end));
        else
            sluice::async_serve(acceptor, sessions, as_task, completion(on_end));

        std::deque<tcp::socket> clients;
        for (int i = 0; i < 8; ++i)
            clients.emplace_back(loop[0]).connect(acceptor.local_endpoint());
        loop.start();
        read_byte(clients[static_cast<std::size_t>(round) % clients.size()]);
        if (round % 3 == 0)
            sessions.shutdown();
        else if (round % 3 == 1)
            cancel.emit(asio::cancellation_type::terminal);
        else
            asio::post(acceptor.get_executor(), [&] { acceptor.close(); });
        loop.join();
        CHECK_ITEMS(results.items(), round % 3 == 0 ? error_code() : aborted());
        BOOST_TEST(overlaps == 0);
        sessions.shutdown();
        BOOST_TEST(sessions.is_terminated());
        BOOST_TEST(sessions.stats().completed == (round % 3 == 0 ? clients.size() : sessions.stats().submitted));
    }
}

BOOST_AUTO_TEST_SUITE_END()
