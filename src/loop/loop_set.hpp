#pragma once

#include <sluice/detail/config.hpp>

#include <boost/asio/io_context.hpp>

#include <memory>
#include <vector>

namespace sluice::detail {

// Several io_contexts that end together, so that the handlers of one may own the I/O objects of another.
class loop_set {
public:
    loop_set(std::size_t size, std::size_t threads_per_loop);
    loop_set(const loop_set&) = delete;
    ~loop_set();

    std::size_t size() const noexcept { return loops_.size(); }
    boost::asio::io_context& operator[](std::size_t index) const noexcept;

    // Destroys every handler of every loop, and those that their destructors post. No thread may be running a loop.
    void shut_down() noexcept;

private:
    class closable_loop;

    std::vector<std::unique_ptr<closable_loop>> loops_;
};

} // namespace sluice::detail
