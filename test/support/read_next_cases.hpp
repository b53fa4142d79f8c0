#pragma once

// What async_read_next does on every kind of stream.

#include "support/support.hpp"

#include <sluice/async_read_next.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/write.hpp>

namespace test {

// A `Link` connects its `server` stream to its blocking `client`. Its `socket()` is the one beneath `server`.
template <class Link>
struct read_next_cases {
    static void check_all() {
        for (const auto check :
             {&read_next_cases::input_ends_it, &read_next_cases::idleness_ends_it, &read_next_cases::a_shutdown_ends_it,
              &read_next_cases::a_drain_ends_it, &read_next_cases::input_wins_wherever_it_is,
              &read_next_cases::a_cancel_ends_it, &read_next_cases::the_end_of_input_ends_it})
            (read_next_cases().*check)();
    }

    void input_ends_it() {
        start(30s);
        BOOST_TEST(is_pending());
        send("ping");
        BOOST_TEST(await_text() == "ping");
        clock.advance(1h);
        io.poll();
        BOOST_TEST(completions == 1);
    }

    void idleness_ends_it() {
        for (int round = 0; round < 2; ++round) {
            start(30s);
            check_fails_after(30s, sluice::errc::timed_out);
        }
        start(0s);
        BOOST_TEST(await_error() == sluice::errc::timed_out);
        check_still_works();
    }

    void a_shutdown_ends_it() {
        start(sluice::duration::never());
        clock.advance(1h);
        BOOST_TEST(is_pending());
        sessions.shutdown();
        BOOST_TEST(await_error() == sluice::errc::shut_down);

        start(30s);
        check_fails_after(1s, sluice::errc::shut_down);
        start(100ms);
        check_fails_after(100ms, sluice::errc::timed_out);
        check_still_works();
        start(30s);
        sessions.shutdown_now();
        BOOST_TEST(await_error() == sluice::errc::shut_down);
    }

    void a_drain_ends_it() {
        start(30s);
        clock.advance(300ms);
        sessions.async_drain(1h, [](const sluice::drain_report&) {});
        check_fails_after(700ms, sluice::errc::shut_down);
        start(30s);
        BOOST_TEST(is_pending());
        sessions.async_drain(400ms, [](const sluice::drain_report&) {});
        check_fails_after(200ms, sluice::errc::shut_down);
    }

    // The time is up before the reactor has seen the input, after it has, or before the read begins.
    void input_wins_wherever_it_is() {
        for (int handlers = 0; handlers < 4; ++handlers) {
            for (const std::size_t size : {1U, 16'000U}) {
                const std::string text(size, 'x');
                start(30s);
                io.poll();
                clock.advance(30s);
                send(text);
                for (int i = 0; i < handlers; ++i)
                    io.poll_one();
                BOOST_TEST(await_text() == text);

                start(30s);
                io.poll();
                send(text);
                for (int i = 0; i < handlers; ++i)
                    io.poll_one();
                clock.advance(30s);
                BOOST_TEST(await_text() == text);
            }
        }
        sessions.shutdown_now();
        send("last");
        start(0s);
        BOOST_TEST(await_text() == "last");
    }

    void a_cancel_ends_it() {
        for (const auto type : {asio::cancellation_type::terminal, asio::cancellation_type::total}) {
            start(30s);
            cancel.emit(type);
            BOOST_TEST(await_error() == error_code(asio::error::operation_aborted));
            cancel.emit(type);
            check_still_works();
        }
    }

    void the_end_of_input_ends_it() {
        start(30s);
        link.client.lowest_layer().close();
        BOOST_TEST(await_text().empty());
        BOOST_TEST((error && error.category() != make_error_code(sluice::errc::timed_out).category()));
    }

    void start(sluice::duration idle) {
        completions = 0;
        const auto note = [this](error_code e, std::size_t n) {
            ++completions;
            error = e;
            received = data.substr(0, n);
        };
        sluice::async_read_next(link.server, asio::buffer(data), sessions, idle,
                                asio::bind_cancellation_slot(cancel.slot(), note));
        BOOST_TEST(completions == 0);
    }

    void send(const std::string& text) {
        asio::write(link.client, asio::buffer(text));
#ifndef BOOST_ASIO_HAS_IOCP // where the kernel gives it straight to a pending read
        await([&] { return link.socket().available() >= text.size(); });
#endif
    }

    bool is_pending() {
        io.poll();
        return completions == 0;
    }

    // The clock stands still, so only what has happened already can end the read.
    error_code await_error() {
#ifndef BOOST_ASIO_HAS_IOCP // where the kernel reports a cancellation in its own time
        BOOST_TEST(!is_pending());
#endif
        await_text();
        return error;
    }

    std::string await_text() {
        while (completions == 0)
            io.run_one();
        return received;
    }

    void check_fails_after(std::chrono::nanoseconds wait, error_code expected) {
        clock.advance(wait - 1ns);
        BOOST_TEST(is_pending());
        clock.advance(1ns);
        BOOST_TEST(await_error() == expected);
    }

    void check_still_works() {
        start(30s);
        BOOST_TEST(is_pending());
        send("more");
        BOOST_TEST(await_text() == "more");
    }

    sluice::manual_clock clock;
    asio::cancellation_signal cancel;
    asio::io_context io;
    Link link{io};
    asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
    sluice::limiter sessions{io, {}, clock};
    std::string data = std::string(20'000, ' ');
    std::string received;
    error_code error;
    int completions = 0;
};

} // namespace test
