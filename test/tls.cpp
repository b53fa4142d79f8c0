// async_serve and async_read_next with TLS and Beast's streams. It is a program of its own because it links OpenSSL.

#include "support/read_next_cases.hpp"
#include "support/server.hpp"

#include <sluice/async_serve.hpp>
#include <sluice/io_pool.hpp>

#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/ssl/ssl_stream.hpp>
#include <boost/beast/websocket/stream.hpp>

#include <deque>

using namespace test;

BOOST_AUTO_TEST_SUITE(tls)

namespace beast = boost::beast;
using namespace test::serving;
using tls_stream = asio::ssl::stream<tcp::socket>;

// Gives `server` a new key and a self-signed certificate, and has `client` trust that alone.
void make_certificate(asio::ssl::context& server, asio::ssl::context& client) {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const std::unique_ptr<X509, decltype(&X509_free)> owner(X509_new(), X509_free);
    X509* const certificate = owner.get();
    X509_NAME* const name = X509_get_subject_name(certificate);
    const unsigned char host[] = "localhost";
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, host, -1, -1, 0);
    X509_set_issuer_name(certificate, name);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key.get());
    BOOST_REQUIRE_GT(X509_sign(certificate, key.get(), EVP_sha256()), 0);
    BOOST_REQUIRE_EQUAL(SSL_CTX_use_certificate(server.native_handle(), certificate), 1);
    BOOST_REQUIRE_EQUAL(SSL_CTX_use_PrivateKey(server.native_handle(), key.get()), 1);
    BOOST_REQUIRE_EQUAL(X509_STORE_add_cert(SSL_CTX_get_cert_store(client.native_handle()), certificate), 1);
    client.set_verify_mode(asio::ssl::verify_peer);
}

// Echoes one byte over TLS, for two clients at a time, on loops that have two threads each.
struct echo_server {
    echo_server() {
        make_certificate(server_context, client_context);
        sluice::async_serve(
            acceptor, sessions,
            [this](tcp::socket socket) {
                return echo({std::move(socket), server_context});
            },
            asio::detached);
        loops.start();
    }

    ~echo_server() {
        sessions.shutdown_now();
        loops.join();
    }

    static asio::awaitable<void> echo(tls_stream stream) {
        char byte = 0;
        co_await stream.async_handshake(tls_stream::server, asio::use_awaitable);
        co_await asio::async_read(stream, asio::buffer(&byte, 1), asio::use_awaitable);
        co_await asio::async_write(stream, asio::buffer(&byte, 1), asio::use_awaitable);
        co_await stream.async_shutdown(asio::use_awaitable);
    }

    tls_stream& connect() {
        clients.emplace_back(client_io, client_context).next_layer().connect(address);
        return clients.back();
    }

    static char exchange(tls_stream& client, char byte) {
        char answer = 0;
        client.handshake(tls_stream::client);
        asio::write(client, asio::buffer(&byte, 1));
        asio::read(client, asio::buffer(&answer, 1));
        client.shutdown();
        return answer;
    }

    asio::ssl::context server_context{asio::ssl::context::tls_server};
    asio::ssl::context client_context{asio::ssl::context::tls_client};
    std::atomic<int> errors{0};
    sluice::io_pool loops{{.loops = 2, .threads_per_loop = 2}};
    sluice::limiter sessions{loops, {.limit = 2, .on_error = count_into(errors)}};
    tcp::acceptor acceptor{loops[0], {asio::ip::address_v4::loopback(), 0}};
    const tcp::endpoint address = acceptor.local_endpoint();
    asio::io_context client_io;
    std::deque<tls_stream> clients;
};

BOOST_FIXTURE_TEST_CASE(more_clients_than_the_cap_are_all_served, echo_server) {
    for (int i = 0; i < 6; ++i)
        connect();
    char byte = 'a';
    for (tls_stream& client : clients) {
        BOOST_TEST(sessions.stats().active <= 2U);
        BOOST_TEST(exchange(client, byte) == byte);
        ++byte;
    }
    sessions.wait_idle();
    BOOST_TEST(sessions.stats().completed == 6U);
    BOOST_TEST(errors == 0);
}

BOOST_FIXTURE_TEST_CASE(a_failed_handshake_goes_to_on_error_and_the_loop_goes_on, echo_server) {
    asio::write(connect().next_layer(), asio::buffer("GET / HTTP/1.0\r\n\r\n"));
    await([&] { return errors == 1; });
    BOOST_TEST(exchange(connect(), 'x') == 'x');
    BOOST_TEST(sessions.stats().failed == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_stop_ends_a_pending_handshake_and_a_pending_read, echo_server) {
    connect();
    connect().handshake(tls_stream::client);
    await([&] { return sessions.stats().active == 2; });
    sessions.shutdown_now();
    BOOST_TEST(sessions.await_termination());
    BOOST_TEST(errors == 0);
}

BOOST_FIXTURE_TEST_CASE(a_drain_serves_the_clients_in_the_backlog, echo_server) {
    for (int i = 0; i < 6; ++i)
        connect();
    auto report = sessions.async_drain(1h, asio::use_future);
    for (tls_stream& client : clients)
        BOOST_TEST(exchange(client, 'x') == 'x');
    BOOST_TEST(report.get().clean);
    BOOST_TEST(errors == 0);
}

static_assert(!sluice::byte_stream<beast::websocket::stream<tcp::socket>>);

void connect_sockets(tcp::socket& server, tcp::socket& client) {
    tcp::acceptor acceptor(server.get_executor(), any_port());
    client.connect(acceptor.local_endpoint());
    client.set_option(tcp::no_delay(true));
    acceptor.accept(server);
}

struct beast_link {
    explicit beast_link(asio::io_context& io) : server(io), client(io) { connect_sockets(socket(), client); }

    tcp::socket& socket() { return server.socket(); }

    beast::tcp_stream server;
    tcp::socket client;
};

struct tls_contexts {
    tls_contexts() { make_certificate(server_context, client_context); }

    asio::ssl::context server_context{asio::ssl::context::tls_server};
    asio::ssl::context client_context{asio::ssl::context::tls_client};
};

template <class Stream>
struct tls_link : tls_contexts {
    explicit tls_link(asio::io_context& io) : server(io, server_context), client(io, client_context) {
        connect_sockets(socket(), client.next_layer());
        const std::jthread other_end([this] { client.handshake(tls_stream::client); });
        server.handshake(tls_stream::server);
    }

    tcp::socket& socket() {
        if constexpr (std::is_same_v<Stream, tls_stream>)
            return server.next_layer();
        else
            return server.next_layer().socket();
    }

    Stream server;
    tls_stream client;
};

BOOST_AUTO_TEST_CASE(async_read_next_on_tls) {
    read_next_cases<tls_link<tls_stream>>::check_all();
}

BOOST_AUTO_TEST_CASE(async_read_next_on_a_beast_stream) {
    read_next_cases<beast_link>::check_all();
}

BOOST_AUTO_TEST_CASE(async_read_next_on_beasts_tls_stream) {
    read_next_cases<tls_link<beast::ssl_stream<beast::tcp_stream>>>::check_all();
}

// Half a record is input in the socket, but the read can make nothing of it.
BOOST_FIXTURE_TEST_CASE(half_a_record_neither_holds_the_read_up_nor_is_lost, read_next_cases<tls_link<tls_stream>>) {
    send("whole");
    std::string record(link.socket().available(), ' ');
    asio::read(link.socket(), asio::buffer(record));
    const auto send_raw = [&](const std::string& bytes) {
        asio::write(link.client.next_layer(), asio::buffer(bytes));
        link.socket().wait(tcp::socket::wait_read);
    };
    start(30s);
    io.poll();
    clock.advance(30s);
    send_raw(record.substr(0, 10));
    io.poll();
    clock.advance(1s);
    BOOST_TEST(!is_pending());
    BOOST_TEST(error == sluice::errc::timed_out);
    send_raw(record.substr(10));
    start(0s);
    BOOST_TEST(await_text() == "whole");
}

BOOST_AUTO_TEST_SUITE_END()
