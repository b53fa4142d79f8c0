#pragma once

// Asio's templates that would keep a gate for later. Each keeps a service_executor instead.

#include <sluice/detail/gate.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/strand.hpp>
#if BOOST_VERSION >= 108200
#include <boost/asio/bind_immediate_executor.hpp>
#endif
#if BOOST_VERSION >= 109000
#include <boost/asio/inline_or_executor.hpp>
#endif

namespace sluice::detail {

// What a strand<gate> holds. Moving one into another kind of strand casts this back to a gate.
struct strand_executor : service_executor {
    explicit strand_executor(const service_executor& e) noexcept : service_executor(e) {}
    operator gate() const noexcept { return gate(engine_of(*this)); }
};

template <class Handler>
struct executor_in_place_of_gate {
    using type = service_executor;

    static type get(const Handler& handler, const auto&... /*fallback*/) noexcept { return handler.get_executor(); }
};

template <class Handler>
struct immediate_executor_in_place_of_gate {
    using type = service_executor;

    static type get(const Handler& handler, const auto&... /*fallback*/) noexcept {
        return handler.get_immediate_executor();
    }
};

} // namespace sluice::detail

namespace boost::asio {
#ifdef BOOST_ASIO_INLINE_NAMESPACE_BEGIN
BOOST_ASIO_INLINE_NAMESPACE_BEGIN
#endif

template <>
class strand<sluice::detail::gate> : public strand<sluice::detail::strand_executor> {
public:
    explicit strand(const sluice::detail::gate& g)
        : strand<sluice::detail::strand_executor>(sluice::detail::strand_executor(g)) {}
};

// A handler whose own executor is the gate, such as the `self` of an async_compose on a service.
template <class Handler, class Default>
requires std::same_as<typename Handler::executor_type, sluice::detail::gate>
struct associated_executor<Handler, Default> : sluice::detail::executor_in_place_of_gate<Handler> {
};

template <class T, class Default>
struct associated_executor<executor_binder<T, sluice::detail::gate>, Default>
    : sluice::detail::executor_in_place_of_gate<executor_binder<T, sluice::detail::gate>> {};

#if BOOST_VERSION >= 108200
template <class Handler, class Default>
requires std::same_as<typename Handler::immediate_executor_type, sluice::detail::gate>
struct associated_immediate_executor<Handler, Default> : sluice::detail::immediate_executor_in_place_of_gate<Handler> {
};

template <class T, class Default>
struct associated_immediate_executor<immediate_executor_binder<T, sluice::detail::gate>, Default>
    : sluice::detail::immediate_executor_in_place_of_gate<immediate_executor_binder<T, sluice::detail::gate>> {};

// This serves a handler with no immediate executor of its own, as in async_immediate(service, handler). The name is
// private, but specializing the public trait for every handler would be ambiguous with its other specializations.
template <>
struct detail::default_immediate_executor<sluice::detail::gate>
    : detail::default_immediate_executor<sluice::detail::service_executor> {};
#endif

#if BOOST_VERSION >= 109000
template <class Blocking, class ExceptionHandling>
class inline_or_executor<sluice::detail::gate, Blocking, ExceptionHandling>
    : public inline_or_executor<sluice::detail::service_executor, Blocking, ExceptionHandling> {
public:
    using inline_or_executor<sluice::detail::service_executor, Blocking, ExceptionHandling>::inline_or_executor;
};
#endif

// acceptor.async_accept(service, handler) makes one of these sockets. They are only declared here, so that a program
// without sockets does not compile them.
template <class Protocol, class Executor>
class basic_stream_socket;
template <class Protocol, class Executor>
class basic_seq_packet_socket;

template <class Protocol>
class basic_stream_socket<Protocol, sluice::detail::gate>
    : public basic_stream_socket<Protocol, sluice::detail::service_executor> {
public:
    using basic_stream_socket<Protocol, sluice::detail::service_executor>::basic_stream_socket;
};

template <class Protocol>
class basic_seq_packet_socket<Protocol, sluice::detail::gate>
    : public basic_seq_packet_socket<Protocol, sluice::detail::service_executor> {
public:
    using basic_seq_packet_socket<Protocol, sluice::detail::service_executor>::basic_seq_packet_socket;
};

#ifdef BOOST_ASIO_INLINE_NAMESPACE_END
BOOST_ASIO_INLINE_NAMESPACE_END
#endif
} // namespace boost::asio
