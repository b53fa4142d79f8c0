#pragma once

#include "asio/contexts.hpp"

#include <algorithm>
#include <thread>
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

    // Destroys every handler of every loop. No thread may be running one. One pass is not enough: a coroutine that
    // loses its pending operation posts its own destruction to its executor, which may be a loop that has had its turn.
    void shut_down() noexcept {
        unsigned round = 0;
        do {
            if (round++ > 0)
                std::this_thread::yield(); // Windows may still be cancelling an operation
            for (closable_loop& loop : loops_)
                loop.discard_handlers();
        } while (std::ranges::any_of(loops_, &closable_loop::may_have_handlers));
    }

private:
    std::vector<closable_loop> loops_;
};

} // namespace sluice::detail
