#pragma once

#include "asio/contexts.hpp"

#include <vector>

namespace sluice::detail {

// Several io_contexts that end together, so that the handlers of one may own the I/O objects of another.
class loop_set {
public:
    loop_set(std::size_t size, std::size_t threads_per_loop) {
        while (loops_.size() < size)
            loops_.emplace_back(threads_per_loop);
    }

    loop_set(const loop_set&) = delete;
    ~loop_set() { shut_down(); }

    std::size_t size() const noexcept { return loops_.size(); }
    boost::asio::io_context& operator[](std::size_t index) const noexcept { return loops_[index].context(); }

    void shut_down() noexcept { closable_loop::shut_down(loops_); }

private:
    std::vector<closable_loop> loops_;
};

} // namespace sluice::detail
