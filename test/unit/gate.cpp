// Which ways of giving a service work can be refused: each under every policy, on a full and on a shut-down service.

#include "support/support.hpp"

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/compose.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/generic/seq_packet_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/immediate.hpp>
#endif

using namespace test;
using sluice::executor_service;
namespace reject = sluice::reject;

BOOST_AUTO_TEST_SUITE(gate)

using body = std::function<void()>;
using route = std::pair<const char*, void (*)(executor_service&, body)>;

enum class policy { abort, discard, discard_oldest, caller_runs, block_for, own };

// A service whose worker is blocked and whose queue is full.
struct saturated {
    saturated(policy p, bool shut_down)
        : service({.core_threads = 1, .queue = sluice::queue::bounded(1), .on_reject = handler(p)}) {
        hold.occupy(service);
        queued = service.submit(nothing);
        if (shut_down)
            service.shutdown();
    }

    sluice::rejection_handler handler(policy p) {
        const sluice::rejection_handler all[] = {
            reject::abort,          reject::discard,
            reject::discard_oldest, reject::caller_runs,
            reject::block_for(1ms), [this](sluice::task, executor_service&, error_code) { ++own_calls; }};
        return all[static_cast<int>(p)];
    }

    void finish() {
        hold.release();
        service.shutdown();
        service.await_termination();
    }

    int own_calls = 0;
    executor_service service;
    blocker hold;
    sluice::future<void> queued;
};

template <class Check>
void for_each_case(std::initializer_list<route> routes, Check check) {
    for (const route& r : routes) {
        for (int p = 0; p <= static_cast<int>(policy::own); ++p) {
            for (const bool shut_down : {false, true}) {
                BOOST_TEST_INFO_SCOPE(r.first << ", policy " << p << ", shut down " << shut_down);
                saturated s(static_cast<policy>(p), shut_down);
                const probe work;
                const error_code thrown = thrown_by([&] { r.second(s.service, work.task()); });
                s.finish();
                check(s, static_cast<policy>(p), shut_down, thrown, work.runs());
                BOOST_CHECK(adds_up(s.service.stats()));
            }
        }
    }
}

BOOST_AUTO_TEST_CASE(new_work_meets_the_rejection_handler) {
    for_each_case(
        {{"execute", [](executor_service& s, body f) { s.execute(std::move(f)); }},
         {"submit", [](executor_service& s, body f) { s.submit(std::move(f)); }},
         {"post", [](executor_service& s, body f) { asio::post(s, std::move(f)); }},
         {"post on the gate", [](executor_service& s, body f) { asio::post(s.get_executor(), std::move(f)); }},
         {"dispatch", [](executor_service& s, body f) { asio::dispatch(s, std::move(f)); }},
         {"use_future", [](executor_service& s, body f) { asio::post(s, asio::use_future(std::move(f))); }},
         {"bound elsewhere",
          [](executor_service& s, body f) {
              asio::post(s, asio::bind_executor(asio::system_executor(), std::move(f)));
          }}},
        [](saturated& s, policy p, bool shut_down, error_code thrown, int runs) {
            const bool throws = p == policy::abort || p == policy::block_for;
            const bool is_run = !shut_down && (p == policy::discard_oldest || p == policy::caller_runs);
            BOOST_CHECK_EQUAL(thrown, !throws ? error_code() : shut_down ? errc::shut_down : errc::queue_full);
            BOOST_CHECK_EQUAL(runs, is_run);
            BOOST_CHECK_EQUAL(s.queued.error() == errc::evicted, is_run && p == policy::discard_oldest);
            BOOST_CHECK_EQUAL(s.own_calls, p == policy::own);
            BOOST_CHECK_EQUAL(s.service.stats().rejected, !is_run);
            BOOST_CHECK_EQUAL(s.service.stats().submitted, 3U);
        });
}

asio::awaitable<void> hop_then(executor_service& s, body f) {
    co_await asio::post(s, asio::use_awaitable);
    co_await asio::post(s.get_executor(), asio::use_awaitable);
    f();
}

template <class Executor>
void after_timer(Executor&& executor, auto handler) {
    auto timer = std::make_shared<asio::steady_timer>(executor, 0s);
    timer->async_wait(asio::bind_executor(asio::get_associated_executor(handler, timer->get_executor()),
                                          [timer, handler](error_code) mutable { handler(); }));
}

void check_never_refused(std::initializer_list<route> routes) {
    for_each_case(routes, [](saturated& s, policy, bool, error_code thrown, int runs) {
        BOOST_CHECK_EQUAL(thrown, error_code());
        BOOST_CHECK_EQUAL(runs, 1);
        BOOST_CHECK_EQUAL(s.own_calls, 0);
        BOOST_CHECK_EQUAL(s.queued.error(), error_code());
        BOOST_CHECK_EQUAL(s.service.stats().submitted, 2U);
        BOOST_CHECK_GT(s.service.stats().continuations, 0U);
    });
}

BOOST_AUTO_TEST_CASE(continuations_always_run) {
    check_never_refused(
        {{"defer", [](executor_service& s, body f) { asio::defer(s, std::move(f)); }},
         {"io_executor", [](executor_service& s, body f) { asio::post(s.io_executor(), std::move(f)); }},
         {"strand", [](executor_service& s, body f) { asio::post(asio::make_strand(s), std::move(f)); }},
         {"erased strand",
          [](executor_service& s, body f) {
              asio::dispatch(asio::any_io_executor(asio::make_strand(s.get_executor())), std::move(f));
          }},
         {"converted strand",
          [](executor_service& s, body f) {
              asio::strand<asio::any_io_executor> erased = asio::make_strand(s);
              erased = asio::make_strand(s);
              const asio::strand<executor_service::io_executor_type> typed = asio::make_strand(s);
              asio::post(erased, [typed, f = std::move(f)] { asio::post(typed, f); });
          }},
         {"any_io_executor",
          [](executor_service& s, body f) { asio::post(asio::any_io_executor(s.get_executor()), std::move(f)); }},
         {"bind_executor", [](executor_service& s, body f) { asio::post(asio::bind_executor(s.get_executor(), f)); }},
         {"co_spawn",
          [](executor_service& s, body f) { asio::co_spawn(s, hop_then(s, std::move(f)), asio::detached); }},
         {"timer", [](executor_service& s, body f) { after_timer(s, std::move(f)); }},
         {"timer elsewhere",
          [](executor_service& s, body f) {
              after_timer(asio::system_executor(), asio::bind_executor(s.get_executor(), std::move(f)));
          }},
         {"socket",
          [](executor_service& s, body f) {
              using asio::ip::udp;
              auto socket = std::make_shared<udp::socket>(s, udp::endpoint(asio::ip::address_v4::loopback(), 0));
              socket->send_to(asio::buffer("x"), socket->local_endpoint());
              socket->async_wait(udp::socket::wait_read, [socket, f = std::move(f)](error_code) { f(); });
          }},
         {"slot", [](executor_service& s, body f) {
              asio::post(s, asio::bind_cancellation_slot(asio::cancellation_slot(), std::move(f)));
          }}});
}

template <class Polymorphic>
void dispatch_through(executor_service& s, body f) {
    Polymorphic(s.get_executor()).execute(std::move(f));
}

BOOST_AUTO_TEST_CASE(no_polymorphic_executor_refuses) {
    using asio::execution::any_executor;
    check_never_refused(
        {{"any_completion_executor", dispatch_through<asio::any_completion_executor>},
         {"any_executor", dispatch_through<any_executor<>>},
         {"any_executor with a property", dispatch_through<any_executor<asio::execution::blocking_t::never_t>>},
         {"any_completion_handler", [](executor_service& s, body f) {
              asio::dispatch(asio::any_completion_handler<void()>(asio::bind_executor(s, std::move(f))));
          }}});
}

struct handler_on_the_gate {
    using executor_type = executor_service::executor_type;
    using immediate_executor_type = executor_type;

    executor_type get_executor() const noexcept { return executor; }
    executor_type get_immediate_executor() const noexcept { return executor; }
    void operator()(const auto&...) const { f(); }

    executor_type executor;
    body f;
};

BOOST_AUTO_TEST_CASE(no_associated_executor_refuses) {
    check_never_refused({{"member",
                          [](executor_service& s, body f) {
                              asio::post(handler_on_the_gate{s.get_executor(), std::move(f)});
                          }},
                         {"binder in a binder",
                          [](executor_service& s, body f) {
                              asio::post(
                                  asio::bind_allocator(std::allocator<void>(), asio::bind_executor(s, std::move(f))));
                          }},
                         {"async_compose", [](executor_service& s, body f) {
                              auto steps = [posted = std::make_unique<bool>()](auto& self) {
                                  std::exchange(*posted, true) ? self.complete() : asio::post(std::move(self));
                              };
                              asio::async_compose<body, void()>(std::move(steps), f, s.get_executor());
                          }}});
}

#if BOOST_VERSION >= 108200
// A datagram can be sent at once, so the operation completes inside the call that starts it.
void send_at_once(executor_service& s, auto handler) {
    using asio::ip::udp;
    udp::socket socket(s, udp::endpoint(asio::ip::address_v4::loopback(), 0));
    socket.async_send_to(asio::buffer("x"), socket.local_endpoint(), std::move(handler));
}

auto immediately_on(const auto& executor, body f) {
    return asio::bind_immediate_executor(executor, [f = std::move(f)](error_code, std::size_t) { f(); });
}

BOOST_AUTO_TEST_CASE(no_immediate_executor_refuses) {
    check_never_refused({
        {"binder",
         [](executor_service& s, body f) { send_at_once(s, immediately_on(s.get_executor(), std::move(f))); }},
        {"member",
         [](executor_service& s, body f) {
             send_at_once(s, handler_on_the_gate{s.get_executor(), std::move(f)});
         }},
        {"any_completion_executor",
         [](executor_service& s, body f) {
             send_at_once(s, immediately_on(asio::any_completion_executor(s.get_executor()), std::move(f)));
         }},
        {"default",
         [](executor_service& s, body f) { asio::dispatch(asio::get_associated_immediate_executor(f, s), f); }},
    });
}
#endif

#if BOOST_VERSION >= 108600
BOOST_AUTO_TEST_CASE(async_immediate_is_never_refused) {
    check_never_refused(
        {{"async_immediate", [](executor_service& s, body f) { asio::async_immediate(s, std::move(f)); }}});
}
#endif

#if BOOST_VERSION >= 109000
BOOST_AUTO_TEST_CASE(inline_or_is_never_refused) {
    check_never_refused(
        {{"inline_or", [](executor_service& s, body f) { asio::post(asio::inline_or(s), std::move(f)); }}});
}

BOOST_AUTO_TEST_CASE(the_gate_does_not_claim_to_propagate_an_inline_exception) {
    using asio::execution::inline_exception_handling;
    std::atomic<int> errors{0};
    executor_service s({.core_threads = 1, .on_error = count_into(errors)});
    BOOST_CHECK_NO_THROW(s.submit([&] { asio::dispatch(s, explode); }).get());
    BOOST_CHECK_EQUAL(errors, 1);
    BOOST_CHECK(asio::query(s.get_executor(), inline_exception_handling) == inline_exception_handling.terminate);
}
#endif

// The acceptor is on a loop of its own, so only the socket's executor can bring `f` to the service.
template <class Acceptor, class Socket>
void accept_into(auto&& target, body f, const typename Acceptor::endpoint_type& address) {
    asio::io_context io;
    Acceptor acceptor(io, address);
    Socket client(io);
    client.connect(acceptor.local_endpoint());
    acceptor.async_accept(target, [&](error_code error, Socket socket) {
        BOOST_CHECK_EQUAL(error, error_code());
        auto peer = std::make_shared<Socket>(std::move(socket));
        peer->async_wait(Socket::wait_write, [peer, f](error_code) { f(); });
    });
    io.run();
}

void accept_tcp_into(auto&& target, body f) {
    using asio::ip::tcp;
    accept_into<tcp::acceptor, tcp::socket>(target, std::move(f), {asio::ip::address_v4::loopback(), 0});
}

#ifdef SLUICE_LINUX // neither Wine nor macOS has local sockets of this kind
void accept_packets_into(executor_service& s, body f) {
    using packets = asio::generic::seq_packet_protocol;
    const sa_family_t unnamed = AF_UNIX; // Linux gives such a socket an abstract address that is free
    accept_into<asio::basic_socket_acceptor<packets>, packets::socket>(s, std::move(f), {&unnamed, sizeof unnamed});
}

BOOST_AUTO_TEST_CASE(a_socket_for_sequenced_packets_may_be_accepted_into_a_service) {
    check_never_refused({{"sequenced packets", accept_packets_into}});
}
#endif

BOOST_AUTO_TEST_CASE(a_socket_may_be_accepted_into_a_service) {
    check_never_refused(
        {{"service", [](executor_service& s, body f) { accept_tcp_into(s, std::move(f)); }},
         {"gate", [](executor_service& s, body f) { accept_tcp_into(s.get_executor(), std::move(f)); }}});
}

BOOST_AUTO_TEST_CASE(dispatch_on_a_worker_runs_inline_as_part_of_the_task) {
    for (const bool shut_down : {false, true}) {
        executor_service s({.core_threads = 1, .queue = sluice::queue::handoff()});
        auto f = s.submit([&](const std::stop_token& outer) {
            if (shut_down)
                s.shutdown();
            bool same_token = false;
            asio::dispatch(s, [&] { same_token = sluice::this_task::get_stop_token() == outer; });
            return std::tuple(same_token, s.get_executor().running_in_this_thread(),
                              thrown_by([&] { asio::post(s, nothing); }));
        });
        const auto [has_same_token, is_on_worker, post_error] = f.get();
        BOOST_CHECK(has_same_token);
        BOOST_CHECK(is_on_worker);
        BOOST_CHECK_EQUAL(post_error, error_code(shut_down ? errc::shut_down : errc::queue_full));
    }
}

BOOST_AUTO_TEST_CASE(a_dropped_use_future_reports_broken_promise) {
    saturated s(policy::discard, false);
    auto f = asio::post(s.service, asio::use_future([] { return 1; }));
    BOOST_CHECK_EXCEPTION(f.get(), std::future_error,
                          [](const auto& e) { return e.code() == std::future_errc::broken_promise; });
}

BOOST_AUTO_TEST_CASE(a_coroutine_elsewhere_passes_through_a_full_service) {
    saturated s(policy::abort, true);
    const auto guard = asio::make_work_guard(s.service);
    const probe p;
    asio::io_context io;
    asio::co_spawn(io, hop_then(s.service, p.task()), asio::detached);
    io.poll();
    s.hold.release();
    io.run();
    BOOST_CHECK_EQUAL(p.runs(), 1);
}

BOOST_AUTO_TEST_SUITE_END()
