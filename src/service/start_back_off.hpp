#pragma once

#include <sluice/duration.hpp>

namespace sluice::detail {

// Keeps a service that can get no threads from trying, and reporting, once for every task.
class start_back_off {
public:
    bool is_pausing() const noexcept { return failures_ >= tolerated && clock::now() < until_; }
    void succeeded() noexcept { failures_ = 0; }

    void failed() noexcept {
        failures_ = std::min(failures_ + 1, tolerated + doublings);
        if (failures_ >= tolerated)
            until_ = clock::now() + std::chrono::milliseconds(1 << (failures_ - tolerated));
    }

private:
    static constexpr unsigned tolerated = 8;  // failures in a row before the first pause, which is 1 ms
    static constexpr unsigned doublings = 10; // up to about a second

    unsigned failures_ = 0;
    time_point until_;
};

} // namespace sluice::detail
