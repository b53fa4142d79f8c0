#include <sluice/detail/job_outcome.hpp>

#include "task/failure_sink.hpp"

#include <sluice/error.hpp>

#include <future>
#include <sluice/promise.hpp>

namespace sluice::detail {
namespace {

// The standard's messages do not say what usually causes these errors.
struct explained_future_error : std::future_error {
    explained_future_error(std::future_errc why, const char* cause) : future_error(why), text(cause) {}
    const char* what() const noexcept override { return text; }

    const char* text;
};

[[noreturn]] void throw_value_taken() {
    throw explained_future_error(std::future_errc::future_already_retrieved,
                                 "sluice: the value has been moved out of the future");
}

} // namespace

job_outcome::job_outcome() noexcept = default;
job_outcome::~job_outcome() = default;

std::exception_ptr job_outcome::exception() noexcept {
    if (error_ == errc{})
        mark_read();
    try {
        return exception_ ? exception_ : make_error(error_, "the task");
    } catch (const std::bad_alloc&) {
        return std::current_exception();
    }
}

std::exception_ptr job_outcome::take_exception() noexcept {
    return exception_ && !is_shared.load(std::memory_order_relaxed) ? std::exchange(exception_, nullptr) : exception();
}

void job_outcome::require_value() const {
    if (is_value_taken_.load(std::memory_order_relaxed))
        throw_value_taken();
}

void job_outcome::take_value() {
    if (is_value_taken_.exchange(true, std::memory_order_relaxed))
        throw_value_taken();
}

void job_outcome::prefer_failures(failure_sink* sink) noexcept {
    if (sink && (!failures_ || sink->has_hook() || !failures_->has_hook()))
        failures_ = sink;
}

void job_outcome::report_unread(std::exception_ptr error, bool was_asked_to_stop) noexcept {
    if (!is_read_.load(std::memory_order_relaxed) && !is_cancellation(error, was_asked_to_stop))
        failure_sink::report_unread(failures_.get(), std::move(error));
}

void throw_no_state() {
    throw explained_future_error(std::future_errc::no_state,
                                 "sluice: the future has no state: it is empty or moved from");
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
