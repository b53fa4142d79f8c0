# Turns each ```cpp block of the Markdown files into a test case. A block is a whole program if it has a main, and else
# statements, which may assume the includes and the two using-declarations below. They check themselves with assert.

BEGIN {
    print "#undef NDEBUG\n#include <cassert>\n#include <iostream>\n#include <sluice/sluice.hpp>"
    print "#include <boost/test/unit_test.hpp>"
}

/^```cpp$/ {
    name = FILENAME "_" FNR
    sub(/.*\//, "", name)
    gsub(/[^A-Za-z0-9]/, "_", name)
    body = "#line " FNR + 1 " \"" FILENAME "\"\n"
    inside = 1
    next
}

inside && /^```$/ {
    inside = 0
    print "namespace snippet_" name " {"
    if (body ~ /\nint main\(\)/) {
        sub(/\nint main\(\)/, "\nvoid run()", body)
        print body
    } else {
        print "namespace asio = boost::asio;\nusing namespace std::chrono_literals;\nvoid run() {\n" body "}"
    }
    print "}\nBOOST_AUTO_TEST_CASE(" name ") { BOOST_CHECK_NO_THROW(snippet_" name "::run()); }"
    next
}

inside && /^#include/ { print; body = body "\n"; next }
inside { body = body $0 "\n" }
