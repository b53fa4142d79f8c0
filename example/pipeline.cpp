// Counts the lines and bytes of a file or pipe of any size, as `wc -lc` does, in a few megabytes.
//
// A coroutine reads chunks and workers count them. When the workers fall behind, async_post suspends the reader until
// there is room: nothing is dropped, no thread blocks, and only the chunks that are queued or in hand exist.

#include "common/rethrow.hpp"

#include <sluice/executor_service.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <atomic>
#include <cerrno>
#include <iostream>
#include <string>

#include <fcntl.h>
#include <sys/resource.h>

namespace {

namespace asio = boost::asio;

constexpr std::size_t chunk_size = 256 * 1024;
constexpr std::size_t queued_chunks = 8;

struct totals {
    std::atomic<std::uint64_t> lines = 0;
    std::atomic<std::uint64_t> bytes = 0;

    void add(std::string_view chunk) {
        std::uint64_t newlines = 0;
        for (auto at = chunk.find('\n'); at != chunk.npos; at = chunk.find('\n', at + 1))
            ++newlines;
        lines += newlines;
        bytes += chunk.size();
    }
};

asio::awaitable<void> feed(asio::posix::stream_descriptor& input, sluice::executor_service& counters, totals& sum) {
    for (boost::system::error_code error; error != asio::error::eof;) {
        std::string chunk(chunk_size, '\0');
        const std::size_t length =
            co_await asio::async_read(input, asio::buffer(chunk), asio::redirect_error(asio::use_awaitable, error));
        if (error && error != asio::error::eof)
            throw boost::system::system_error(error);
        chunk.resize(length);

        // Named and moved in: g++ 12.2 corrupts temporaries that own memory inside a co_await expression.
        auto count = [&sum, text = std::move(chunk)] { sum.add(text); };
        co_await counters.async_post(std::move(count), asio::use_awaitable);
    }
}

void count_file(const char* path, totals& sum) {
    asio::io_context io(1);
    const int descriptor = ::open(path, O_RDONLY);
    if (descriptor < 0)
        throw boost::system::system_error(errno, boost::system::system_category());
    asio::posix::stream_descriptor input(io, descriptor);

    sluice::executor_service counters({.name = "count", .queue = sluice::queue::bounded(queued_chunks)});
    asio::co_spawn(io, feed(input, counters, sum), example::rethrow);
    io.run(); // until the last chunk is admitted
    counters.wait_idle();
}

long peak_kibibytes() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__ // which counts bytes
    return usage.ru_maxrss / 1024;
#else
    return usage.ru_maxrss;
#endif
}

} // namespace

int main(int argc, char* argv[]) {
    if (argc != 2) {
        std::cerr << "Usage: pipeline FILE\n";
        return 2;
    }
    try {
        totals sum;
        count_file(argv[1], sum);
        std::cout << sum.lines << " lines, " << sum.bytes << " bytes, " << peak_kibibytes() << " KiB of memory\n";
    } catch (const boost::system::system_error& e) {
        std::cerr << "pipeline: " << argv[1] << ": " << e.code().message() << '\n';
        return 1;
    }
    if (!std::cout.flush()) {
        std::cerr << "pipeline: cannot write the result\n";
        return 1;
    }
}
