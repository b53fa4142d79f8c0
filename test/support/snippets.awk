# Turns each ```cpp block of the Markdown files into a test case. A block is a whole program if it has a main, and else
# statements, which may assume the includes and the using-declarations below. They check themselves with assert.
#
# A comment before a block, which the reader of the page does not see, changes how it is tested:
#   <!-- test: continued -->                  The block's statements follow those of the one before.
#   <!-- test: client "REQUEST", "REPLY" -->  The block is a server on `acceptor`, which stops on SIGTERM. A client
#                                             starts just before the block calls run().

BEGIN {
    print "#undef NDEBUG\n#include <sluice/sluice.hpp>\n#include <boost/asio.hpp>\n#include <boost/test/unit_test.hpp>"
    print "#include <cassert>\n#include <csignal>\n#include <iostream>"
    print "// Sends a request, checks the reply, raises SIGTERM, and expects the server to close the connection."
    print "std::jthread start_client(boost::asio::ip::tcp::endpoint server, std::string request, std::string reply) {"
    print "    return std::jthread([=] {"
    print "        boost::asio::io_context io;"
    print "        boost::asio::ip::tcp::socket socket(io);"
    print "        socket.connect(server);"
    print "        boost::asio::write(socket, boost::asio::buffer(request));"
    print "        std::string received(reply.size(), ' ');"
    print "        boost::asio::read(socket, boost::asio::buffer(received));"
    print "        assert(received == reply);"
    print "        std::raise(SIGTERM);"
    print "        boost::system::error_code end;"
    print "        socket.read_some(boost::asio::buffer(received), end);"
    print "        assert(end == boost::asio::error::eof);"
    print "    });"
    print "}"
}

function print_case() {
    if (name == "")
        return
    print "namespace snippet_" name " {"
    if (sub(/\nint main\(\)/, "\nvoid run()", body)) {
        print body
    } else {
        print "namespace asio = boost::asio;\nusing asio::ip::tcp;\nusing namespace std::chrono_literals;"
        print "void run() {\n" body "}"
    }
    print "}\nBOOST_AUTO_TEST_CASE(" name ") { BOOST_CHECK_NO_THROW(snippet_" name "::run()); }"
}

/^<!-- test: continued -->$/ { continued = 1 }

/^<!-- test: client .* -->$/ {
    client = $0
    gsub(/^<!-- test: client | -->$/, "", client)
}

/^```cpp$/ {
    if (!continued) {
        print_case()
        name = FILENAME "_" FNR
        sub(/.*\//, "", name)
        gsub(/[^A-Za-z0-9]/, "_", name)
        body = ""
    }
    body = body "#line " FNR + 1 " \"" FILENAME "\"\n"
    inside = 1
    next
}

inside && /^```$/ {
    if (client != "")
        body = body "#error this server never calls run()\n"
    inside = continued = 0
    client = ""
    next
}

inside && client != "" && /\.run\(\);/ {
    body = body "const auto test_client = start_client(acceptor.local_endpoint(), " client "); "
    client = ""
}

inside && /^#include/ { print; body = body "\n"; next }
inside { body = body $0 "\n" }

END { print_case() }
