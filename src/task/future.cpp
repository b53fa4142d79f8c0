#include <sluice/promise.hpp>

#include <future>

namespace sluice::detail {

void throw_no_state() {
    // The standard's message does not say what usually causes this.
    struct empty_future : std::future_error {
        empty_future() : future_error(std::future_errc::no_state) {}
        const char* what() const noexcept override {
            return "sluice: the future has no state: it is empty or moved from";
        }
    };
    throw empty_future();
}

void throw_future_already_retrieved() {
    throw std::future_error(std::future_errc::future_already_retrieved);
}

void await_value(job& j, time_point deadline) {
    if (!wait_for(j, milestone::settled, deadline))
        throw_error(errc::timed_out, "the wait for a future");
    if (!j.outcome.succeeded())
        std::rethrow_exception(j.outcome.exception());
    j.outcome.require_value();
}

} // namespace sluice::detail
