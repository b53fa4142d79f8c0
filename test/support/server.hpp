#pragma once

// What the tests of async_serve share.

#include "support/support.hpp"

#include <sluice/async_serve.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/write.hpp>

#include <deque>

// Only POSIX has a limit on descriptors. UBSanitizer, which comes with AddressSanitizer here, needs some for its
// checks.
#if defined(SLUICE_POSIX) && !defined(SLUICE_ADDRESS_SANITIZER)
#define TEST_DESCRIPTOR_LIMIT
#include <sys/resource.h>
#endif

namespace test::serving {

using asio::ip::tcp;
using task_handler = std::function<asio::awaitable<void>(tcp::socket)>;
using callback = std::function<void(tcp::socket, sluice::permit)>;
using completion =
    asio::cancellation_slot_binder<std::function<void(error_code)>, asio::cancellation_slot>; // one type for all cases

inline tcp::endpoint any_port() {
    return {asio::ip::address_v4::loopback(), 0};
}

inline error_code aborted() {
    return asio::error::operation_aborted;
}

// Sends one byte, and waits for the client to close.
template <class Socket>
asio::awaitable<void> greet(Socket socket) {
    char byte = '!';
    error_code ignored;
    co_await asio::async_write(socket, asio::buffer(&byte, 1), asio::redirect_error(asio::use_awaitable, ignored));
    co_await socket.async_read_some(asio::buffer(&byte, 1), asio::redirect_error(asio::use_awaitable, ignored));
}

template <class Socket>
char read_byte(Socket& socket) {
    char byte = 0;
    error_code ignored;
    asio::read(socket, asio::buffer(&byte, 1), ignored);
    return byte;
}

// A server on a loop that the test runs by hand.
struct server {
    explicit server(sluice::limiter_options settings = {})
        : sessions(io, recording_errors(std::move(settings)), clock) {}

    sluice::limiter_options recording_errors(sluice::limiter_options settings) {
        settings.on_error = [this](const std::exception_ptr& e) { errors.push_back(e); };
        return settings;
    }

    completion on_end() {
        return {cancel.slot(), [this](error_code e) { result = e; }};
    }

    // With `use_callback`, the connections are kept in `held`.
    void start(bool use_callback = false) {
        const callback keep = [this](tcp::socket s, sluice::permit p) {
            held.emplace_back(std::move(s), std::move(p));
        };
        if (use_callback)
            sluice::async_serve(acceptor, sessions, keep, on_end());
        else
            sluice::async_serve(acceptor, sessions, task_handler(greet<tcp::socket>), on_end());
    }

    tcp::socket& connect() {
        clients.emplace_back(io).connect(acceptor.local_endpoint());
        return clients.back();
    }

    void run_until(const std::function<bool()>& reached) {
        while (!reached())
            io.run_one();
        io.poll();
    }

    void await_accepted(std::uint64_t n) {
        run_until([&] { return sessions.stats().submitted >= n; });
    }

    // Runs the loop until it has seen that a client waits.
    void notice_client() {
        acceptor.wait(tcp::acceptor::wait_read);
        io.poll();
    }

    error_code await_end() {
        run_until([&] { return result.has_value(); });
        return *result;
    }

    std::optional<error_code> result;
    std::vector<std::exception_ptr> errors;
    asio::cancellation_signal cancel;
    sluice::manual_clock clock;
    asio::io_context io;
    asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
    tcp::acceptor acceptor{io, any_port()};
    sluice::limiter sessions;
    std::deque<tcp::socket> clients;
    std::deque<std::pair<tcp::socket, sluice::permit>> held;
};

inline error_code system_code_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const boost::system::system_error& e) {
        return e.code();
    }
}

#ifdef TEST_DESCRIPTOR_LIMIT
// While it exists, no descriptor can be opened from `first_refused` up.
class descriptor_limit {
public:
    explicit descriptor_limit(int first_refused) {
        getrlimit(RLIMIT_NOFILE, &usual_);
        const rlimit lowered{.rlim_cur = static_cast<rlim_t>(first_refused), .rlim_max = usual_.rlim_max};
        BOOST_REQUIRE_EQUAL(setrlimit(RLIMIT_NOFILE, &lowered), 0);
    }
    descriptor_limit(const descriptor_limit&) = delete;
    ~descriptor_limit() { setrlimit(RLIMIT_NOFILE, &usual_); }

    static int lowest_free() {
        const int descriptor = dup(STDOUT_FILENO);
        close(descriptor);
        return descriptor;
    }

private:
    rlimit usual_{};
};
#endif

} // namespace test::serving
