#include "support/read_next_cases.hpp"
#include "support/server.hpp"

#include <sluice/io_pool.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/use_future.hpp>

using namespace test;

BOOST_AUTO_TEST_SUITE(async_read_next)

using namespace test::serving;

struct tcp_link {
    explicit tcp_link(asio::io_context& io) : server(io), client(io) {
        tcp::acceptor acceptor(io, any_port());
        client.connect(acceptor.local_endpoint());
        client.set_option(tcp::no_delay(true));
        acceptor.accept(server);
    }

    tcp::socket& socket() { return server; }

    tcp::socket server;
    tcp::socket client;
};

BOOST_AUTO_TEST_CASE(on_tcp) {
    read_next_cases<tcp_link>::check_all();
}

#ifdef SLUICE_POSIX // local sockets are POSIX's, and Wine has none
struct local_link {
    using local = asio::local::stream_protocol;

    explicit local_link(asio::io_context& io) : server(io), client(io) { asio::local::connect_pair(server, client); }

    local::socket& socket() { return server; }

    local::socket server;
    local::socket client;
};

BOOST_AUTO_TEST_CASE(on_a_local_socket) {
    read_next_cases<local_link>::check_all();
}
#endif

BOOST_FIXTURE_TEST_CASE(closing_the_socket_ends_it, read_next_cases<tcp_link>) {
    tcp_link plain(io);
    error_code usual; // operation_aborted, but not under Wine
    plain.server.async_read_some(asio::buffer(data), [&](error_code e, std::size_t) { usual = e; });
    plain.server.close();
    while (!usual)
        io.run_one();
    start(30s);
    link.server.close();
    BOOST_TEST(await_error() == usual);
#ifdef SLUICE_POSIX
    BOOST_TEST(error == aborted());
#endif
}

#ifdef TEST_DESCRIPTOR_LIMIT
BOOST_FIXTURE_TEST_CASE(it_needs_no_descriptor, read_next_cases<tcp_link>) {
    const descriptor_limit none(3);
    a_shutdown_ends_it();
}
#endif

BOOST_FIXTURE_TEST_CASE(the_handler_runs_on_its_own_executor_and_is_work_there, read_next_cases<tcp_link>) {
    asio::io_context home;
    const auto note = [&](error_code e, std::size_t) { error = e; };
    sluice::async_read_next(link.server, asio::buffer(data), sessions, 1s, asio::bind_executor(home, note));
    home.poll();
    BOOST_TEST(!home.stopped());
    clock.advance(1s);
    work.reset();
    io.run();
    BOOST_TEST(!error);
    home.run();
    BOOST_TEST(error == sluice::errc::timed_out);
}

BOOST_AUTO_TEST_CASE(its_limiter_or_its_context_may_go_first) {
    for (const bool limiter_first : {false, true}) {
        sluice::manual_clock clock;
        asio::io_context other;
        std::optional<sluice::limiter> sessions(std::in_place, other, sluice::limiter_options(), clock);
        error_code error;
        std::weak_ptr<tcp_link> watched;
        {
            asio::io_context io;
            const auto link = std::make_shared<tcp_link>(io);
            watched = link;
            char byte = 0;
            sluice::async_read_next(link->server, asio::buffer(&byte, 1), *sessions, 30s,
                                    [link, &error](error_code e, std::size_t) { error = e; });
            if (limiter_first)
                sessions.reset();
            limiter_first ? io.run() : io.poll();
        }
        clock.advance(1h);
        sessions.reset();
        BOOST_TEST(watched.expired());
        BOOST_TEST(error == (limiter_first ? error_code(sluice::errc::shut_down) : error_code()));
    }
}

// The real clock's alarms race with the input, and each read is started from outside the loop.
BOOST_AUTO_TEST_CASE(no_byte_is_lost_to_a_timeout_on_another_thread) {
    sluice::io_pool loop({.loops = 1});
    tcp_link link(loop[0]);
    sluice::limiter sessions(loop);
    loop.start();
    std::string sent;
    for (int i = 0; i < 500; ++i)
        sent += static_cast<char>('a' + i % 26);
    const std::jthread sender([&] {
        for (const char byte : sent) {
            asio::write(link.client, asio::buffer(&byte, 1));
            std::this_thread::yield();
        }
    });
    std::string received;
    for (int round = 0; received.size() < sent.size(); ++round) {
        char byte = 0;
        const auto both = asio::use_future([](error_code e, std::size_t n) { return std::pair(e, n); });
        const auto [error, size] =
            sluice::async_read_next(link.server, asio::buffer(&byte, 1), sessions, round % 50 * 1us, both).get();
        BOOST_REQUIRE((size == 1 ? !error : error == sluice::errc::timed_out));
        received.append(size, byte);
    }
    BOOST_TEST(received == sent);
    loop.join();
}

// Echoes with callbacks, and keeps its permit for as long as it lives.
struct callback_session : std::enable_shared_from_this<callback_session> {
    callback_session(tcp::socket s, sluice::permit p, sluice::limiter& all)
        : socket(std::move(s)), place(std::move(p)), sessions(all) {}

    void read() {
        sluice::async_read_next(socket, asio::buffer(&byte, 1), sessions, 1h,
                                [self = shared_from_this()](error_code error, std::size_t) {
                                    if (!error)
                                        self->reply();
                                });
    }

    void reply() {
        asio::write(socket, asio::buffer(&byte, 1));
        if (!sessions.is_shutdown())
            read();
    }

    tcp::socket socket;
    sluice::permit place;
    sluice::limiter& sessions;
    char byte = 0;
};

asio::awaitable<void> coroutine_session(tcp::socket socket, sluice::limiter& sessions) {
    for (bool stays = true; stays; stays = !sessions.is_shutdown()) {
        char byte = 0;
        const auto [error, size] = co_await sluice::async_read_next(socket, asio::buffer(&byte, 1), sessions, 1h,
                                                                    asio::as_tuple(asio::use_awaitable));
        if (error)
            co_return;
        asio::write(socket, asio::buffer(&byte, size));
    }
}

BOOST_AUTO_TEST_CASE(a_drain_answers_every_request_that_has_arrived_and_closes_idle_connections) {
    for (const bool use_callback : {false, true}) {
        server s({.limit = 6});
        const callback with_permit = [&](tcp::socket socket, sluice::permit p) {
            std::make_shared<callback_session>(std::move(socket), std::move(p), s.sessions)->read();
        };
        const task_handler as_task = [&](tcp::socket socket) {
            return coroutine_session(std::move(socket), s.sessions);
        };
        if (use_callback)
            sluice::async_serve(s.acceptor, s.sessions, with_permit, s.on_end());
        else
            sluice::async_serve(s.acceptor, s.sessions, as_task, s.on_end());
        for (int i = 0; i < 10; ++i)
            s.connect();
        s.await_accepted(6);
        s.clock.advance(1min);
        for (std::size_t i = 3; i < 10; ++i)
            asio::write(s.clients[i], asio::buffer("?", 1));
        s.sessions.shutdown();
        s.run_until([&] { return s.sessions.is_terminated(); });
        for (std::size_t i = 0; i < 10; ++i)
            BOOST_TEST(read_byte(s.clients[i]) == (i < 3 ? '\0' : '?'));
        BOOST_TEST(s.errors.empty());
    }
}

BOOST_AUTO_TEST_SUITE_END()
