#include <sluice/detail/job_outcome.hpp>

#include "task/failure_sink.hpp"

#include <sluice/detail/throw.hpp>

#include <future>

namespace sluice::detail {
namespace {

struct value_taken : std::future_error {
    value_taken() : future_error(std::future_errc::future_already_retrieved) {}
    const char* what() const noexcept override { return "sluice: the value has been moved out of the future"; }
};

} // namespace

job_outcome::job_outcome() noexcept = default;
job_outcome::~job_outcome() = default;

std::exception_ptr job_outcome::exception() {
    if (error_ == errc{})
        mark_read();
    return exception_ ? exception_ : make_error(error_, "the task");
}

std::exception_ptr job_outcome::take_exception() noexcept {
    try {
        return exception_ ? std::exchange(exception_, nullptr) : exception();
    } catch (...) {
        return std::current_exception();
    }
}

void job_outcome::require_value() const {
    if (is_value_taken_.load(std::memory_order_relaxed))
        throw value_taken();
}

void job_outcome::take_value() {
    if (is_value_taken_.exchange(true, std::memory_order_relaxed))
        throw value_taken();
}

void job_outcome::prefer_failures(failure_sink* sink) noexcept {
    if (sink && (!failures_ || sink->has_hook() || !failures_->has_hook()))
        failures_ = sink;
}

void job_outcome::report_unread(std::exception_ptr error, bool was_asked_to_stop) noexcept {
    if (!is_read_.load(std::memory_order_relaxed) && !is_cancellation(error, was_asked_to_stop))
        failure_sink::report_unread(failures_.get(), std::move(error));
}

} // namespace sluice::detail
