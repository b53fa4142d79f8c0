# Turns each ```cpp block of the Markdown files into a test case. A block is a whole program if it has a main, and else
# statements, which may assume the includes and the using-declarations below. They check themselves with assert.
#
# A comment before a block, which the reader of the page does not see, changes how it is tested:
#   <!-- test: continued -->                  The block's statements follow those of the one before.
#   <!-- test: client "REQUEST", "REPLY" -->  The block is a server on `acceptor`, which stops on SIGTERM. A client
#                                             starts just before the block calls run().
#   <!-- test: websocket -->, or readiness    The same with another client of snippet_clients.hpp.

BEGIN {
    print "#undef NDEBUG\n#include \"support/snippet_clients.hpp\"\n#include <sluice/sluice.hpp>"
    print "#include <boost/test/unit_test.hpp>\n#include <iostream>"
}

function print_case() {
    if (name == "")
        return
    print "namespace snippet_" name " {"
    check = "BOOST_CHECK_NO_THROW(snippet_" name "::run())"
    if (body ~ /\nint main\(\).*\n    return /) {
        sub(/\nint main\(\)/, "\nint run()", body)
        print body
        check = "BOOST_CHECK_EQUAL(snippet_" name "::run(), 0)"
    } else if (sub(/\nint main\(\)/, "\nvoid run()", body)) {
        print body
    } else {
        print "namespace asio = boost::asio;\nusing asio::ip::tcp;\nusing namespace std::chrono_literals;"
        print "void run() {\n" body "}"
    }
    print "}\nBOOST_AUTO_TEST_CASE(" name ") { " check "; }"
}

/^<!-- test: continued -->$/ { continued = 1 }

/^<!-- test: (client .*|websocket|readiness) -->$/ {
    arguments = $0
    gsub(/^<!-- test: [a-z]+ |-->$/, "", arguments)
    client = "snippet_clients::" $3 "(snippet_clients::connection(server)" (arguments == "" ? "" : ", ") arguments ")"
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
    body = body "const std::jthread test_client([server = acceptor.local_endpoint()] { " client "; }); "
    client = ""
}

inside && /^#include/ { print; body = body "\n"; next }
inside { body = body $0 "\n" }

END { print_case() }
