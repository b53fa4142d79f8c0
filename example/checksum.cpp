// Prints what `find DIR -type f -exec cksum {} +` prints, in the order in which the files finish.
//
// The walk is far faster than the reading. When the queue is full, reject::caller_runs makes the walking thread read a
// file itself, so memory does not grow with the size of the tree.

#include <sluice/executor_service.hpp>

#include <boost/crc.hpp>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace {

namespace fs = std::filesystem;

std::atomic<bool> failed = false;

void complain(const fs::path& path, std::error_code error) {
    failed = true;
    std::fprintf(stderr, "checksum: %s: %s\n", path.c_str(), error.message().c_str());
}

std::error_code last_error() {
    return {errno, std::generic_category()};
}

struct close_file {
    void operator()(std::FILE* file) const { std::fclose(file); }
};

void print_checksum(const fs::path& path) {
    const std::unique_ptr<std::FILE, close_file> file(std::fopen(path.c_str(), "rb"));
    if (!file)
        return complain(path, last_error());

    boost::crc_optimal<32, 0x04C11DB7, 0, 0xFFFFFFFF, false, false> crc;
    std::uintmax_t size = 0;
    std::array<char, 64 * 1024> block;
    while (!std::feof(file.get())) {
        const std::size_t length = std::fread(block.data(), 1, block.size(), file.get());
        if (std::ferror(file.get()))
            return complain(path, last_error());
        crc.process_bytes(block.data(), length);
        size += length;
    }
    for (std::uintmax_t rest = size; rest != 0; rest >>= 8) // POSIX appends the length, low byte first
        crc.process_byte(static_cast<unsigned char>(rest));

    // One call holds stdout's lock throughout, so lines never mix.
    std::printf("%ju %ju %s\n", std::uintmax_t{crc.checksum()}, size, path.c_str());
}

// A recursive_directory_iterator would end the whole walk at its first error.
void walk(const fs::path& directory, sluice::executor_service& readers) {
    std::error_code error;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
        std::error_code status_error;
        const fs::file_status status = entry->symlink_status(status_error);
        if (status_error)
            complain(entry->path(), status_error);
        else if (fs::is_directory(status))
            walk(entry->path(), readers);
        else if (fs::is_regular_file(status))
            readers.execute([path = entry->path()] { print_checksum(path); });
    }
    if (error)
        complain(directory, error);
}

} // namespace

int main(int argc, char* argv[]) {
    if (argc != 2) {
        std::fputs("Usage: checksum DIR\n", stderr);
        return 2;
    }

    sluice::executor_service readers({
        .name = "checksum",
        .queue = sluice::queue::bounded(64),
        .on_reject = sluice::reject::caller_runs,
    });
    walk(argv[1], readers);
    readers.shutdown();
    readers.await_termination();

    if (std::fflush(stdout) != 0 || std::ferror(stdout))
        complain("standard output", std::make_error_code(std::errc::io_error));
    return failed || readers.stats().failed != 0 ? 1 : 0;
}
