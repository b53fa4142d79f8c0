#include "compose/dependency.hpp"

namespace sluice::detail {
namespace {

void end_without_body(job& j, std::exception_ptr error, errc why = {}) noexcept {
    j.destroy_callable();
    j.finish(std::move(error), why);
}

} // namespace

void dependency::input::hold(input_reader reader) noexcept {
    if (reader.own)
        own_ = std::move(*reader.own);
    else
        shared_ = *reader.shared;
    source_ = reader.own ? job_of(own_) : job_of(shared_);
}

void dependency::input::wait(dependency& owner) noexcept {
    owner_ = &owner;
    intrusive_ptr_add_ref(owner_);
    source_->attach(*this);
}

void dependency::input::take_step() noexcept {
    const boost::intrusive_ptr<dependency> attached(owner_, false);
    attached->on_settled(*this);
}

void dependency::input::give_up(bool cancels, bool interrupts) noexcept {
    if (source_->detach(*this))
        intrusive_ptr_release(owner_); // not the last: the caller has one
    if (cancels && !shared_)
        source_->cancel(errc::cancelled, interrupts);
}

void dependency::watch_result() noexcept {
    result_->attach(*this);
}

void dependency::take_step() noexcept {
    const boost::intrusive_ptr<dependency> attached(this, false);
    on_result_finished();
}

void dependency::release(input& in) const noexcept {
    if (!in.source().reached(milestone::settled))
        in.give_up(result_->outcome.error() == errc::cancelled, result_->stop.requested());
}

// A source that was cancelled may still be in the hands of a thread that is offering it.
void dependency::inherit_failures(const input& in) const noexcept {
    if (in.source().outcome.error() == errc{})
        result_->outcome.prefer_failures(in.source().outcome.failures());
}

void dependency::pass_failure(const input& in) const noexcept {
    if (!result_->start())
        return;
    inherit_failures(in);
    end_without_body(*result_, in.source().outcome.take_exception(), in.source().outcome.error());
}

void dependency::pass_value(const input& in, value_transfer transfer) const noexcept {
    if (!result_->start())
        return;
    inherit_failures(in);
    std::exception_ptr error;
    try {
        transfer(in.source(), *result_);
    } catch (...) {
        error = std::current_exception();
    }
    end_without_body(*result_, std::move(error));
}

void dependency::fail(std::exception_ptr error) const noexcept {
    if (result_->start())
        end_without_body(*result_, std::move(error));
}

} // namespace sluice::detail
