#pragma once

// The clients of the manual's servers. Each runs on a thread of its own, and raises SIGTERM once it has been served.

#include <boost/asio.hpp>

#include <cassert>
#include <csignal>

#include <thread>

namespace snippet_clients {

class connection {
public:
    explicit connection(const boost::asio::ip::tcp::endpoint& server) { socket_.connect(server); }

    void send(const std::string& text) { boost::asio::write(socket_, boost::asio::buffer(text)); }

    void expect(const std::string& text) {
        std::string received(text.size(), ' ');
        boost::asio::read(socket_, boost::asio::buffer(received));
        assert(received == text);
    }

    // Sends an HTTP request, and returns the header of a reply that has no body.
    std::string get(const std::string& target, const std::string& fields = "") {
        send("GET " + target + " HTTP/1.1\r\nHost: localhost\r\n" + fields + "\r\n");
        std::string header;
        boost::asio::read_until(socket_, boost::asio::dynamic_buffer(header), "\r\n\r\n");
        return header;
    }

    void expect_end() {
        char byte = 0;
        boost::system::error_code end;
        socket_.read_some(boost::asio::buffer(&byte, 1), end);
        assert(end == boost::asio::error::eof);
    }

private:
    boost::asio::io_context io_;
    boost::asio::ip::tcp::socket socket_{io_};
};

inline void client(connection c, const std::string& request, const std::string& reply) {
    c.send(request);
    c.expect(reply);
    std::raise(SIGTERM);
    c.expect_end();
}

// Its frames are masked with zeros.
inline void websocket(connection c) {
    using namespace std::string_literals;
    const std::string header = c.get("/", "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                                          "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n");
    assert(header.starts_with("HTTP/1.1 101"));
    c.send("\x81\x82\0\0\0\0hi"s);
    c.expect("\x81\x02hi");
    std::raise(SIGTERM);
    c.expect("\x88\x02\x03\xe9"); // close, with 1001: going away
    c.send("\x88\x82\0\0\0\0\x03\xe9"s);
    c.expect_end();
}

inline void readiness(connection c) {
    assert(c.get("/ready").starts_with("HTTP/1.1 200"));
    std::raise(SIGTERM);
    std::string header;
    while (!header.starts_with("HTTP/1.1 503"))
        header = c.get("/ready");
    while (header.find("Connection: close") == std::string::npos) {
        header = c.get("/other");
        assert(header.starts_with("HTTP/1.1 200"));
    }
    c.expect_end();
}

} // namespace snippet_clients
