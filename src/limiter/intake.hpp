#pragma once

#include <sluice/task.hpp>

#include <memory>

namespace sluice::detail {

// The right to give a limiter tasks after its shutdown: those of the clients that were already in a backlog. While one
// is open, only a stop ends the limiter.
class intake {
public:
    // It is not open if the limiter has stopped, or is about to.
    explicit intake(std::shared_ptr<dispatcher> limiter) noexcept;
    intake(const intake&) = delete;
    ~intake() { close(); }

    bool is_open() const noexcept;
    void close() noexcept;

    // The task waits behind all others, and is never refused, evicted or shed. After a stop it is destroyed unrun.
    void add(task t);
    // How many of the limiter's tasks from any intake have no place yet.
    std::size_t waiting() const noexcept;
    // Says how many clients are known to wait that have no task yet. A drain that runs out of time counts them.
    void set_unaccepted(std::size_t clients) noexcept;

private:
    std::shared_ptr<dispatcher> limiter_; // null once closed
    unsigned unaccepted_ = 0;
};

} // namespace sluice::detail
