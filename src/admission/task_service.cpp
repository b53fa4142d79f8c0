#include <sluice/task_service.hpp>

#include "admission/service_parts.hpp"
#include "task/deadlines.hpp"
#include "task/task_frame.hpp"

namespace sluice {

using detail::run_state;
using goal = detail::service_waits::goal;

namespace {

void hand_back(detail::service_parts& service, std::span<task> tasks) noexcept {
    for (task& t : tasks) {
        if (detail::job* j = detail::job_in(t))
            j->outcome.is_handed_back.store(true);
    }
    if (service.handlers)
        service.handlers->on_handed_back();
}

} // namespace

boost::asio::any_io_executor detail::default_executor_of(service_parts* service) {
    boost::asio::any_io_executor own = service ? service->waits.handler_executor() : nullptr;
    return own ? std::move(own) : boost::asio::system_executor();
}

boost::asio::any_io_executor detail::awaited_executor_of(service_parts& service) {
    return service.handlers ? service.handlers->make_executor() : default_executor_of(&service);
}

task_service::~task_service() = default;

// Those that can end the service work on a copy of the pointer: a thread that awaits termination may destroy this
// object before they return.
void task_service::shutdown() {
    std::shared_ptr(parts_)->shutdown();
}

std::vector<task> task_service::shutdown_now() {
    const auto parts = parts_;
    std::vector<task> left = parts->shutdown_now();
    std::erase_if(left, [](task& t) { return detail::job_in(t) && !detail::job_in(t)->has_body(); });
    hand_back(*parts, left);
    return left;
}

detail::job_ptr task_service::drain(duration grace) {
    return start_drain(parts_, grace);
}

std::optional<task> task_service::evict_oldest() {
    const auto parts = parts_;
    task victim = parts->entrance.evict();
    if (!victim)
        return std::nullopt;
    hand_back(*parts, {&victim, 1});
    return victim;
}

void task_service::set_queue_capacity(count capacity) {
    std::shared_ptr(parts_)->entrance.set_capacity(capacity);
}

void task_service::join() {
    const auto parts = parts_;
    parts->waits.refuse_own_thread("join()", goal::termination);
    parts->waits.wait_for_no_work();
    parts->shutdown();
    wait_for(*parts->control.termination_event(), detail::milestone::settled);
    parts->waits.await_handlers();
}

bool task_service::await_termination(duration timeout) {
    if (is_terminated())
        return true;
    parts_->waits.refuse_own_thread("await_termination()",
                                    timeout == duration::never() ? goal::termination : goal::termination_or_timeout);
    if (parts_->handlers) // or join() would wait for the caller before it began the shutdown
        parts_->handlers->excuse_caller();
    const detail::job_ptr end = termination_event();
    if (detail::task_frame::holds(*end))
        detail::throw_error(errc::would_deadlock, "await_termination() in on_terminated");
    return wait_for(*end, detail::milestone::settled, detail::deadline_after(timeout));
}

void task_service::wait_idle() {
    parts_->waits.refuse_own_thread("wait_idle()", goal::idleness);
    parts_->waits.wait_idle();
}

bool task_service::is_shutdown() const noexcept {
    return parts_->control.is_shutdown();
}

bool task_service::is_terminated() const noexcept {
    return parts_->control.state() == run_state::terminated;
}

detail::job_ptr task_service::shutdown_event() const {
    return parts_->control.shutdown_event();
}

detail::job_ptr task_service::termination_event() const {
    return parts_->control.termination_event();
}

void detail::refuse_own_context(std::span<task_service* const> services,
                                const boost::asio::execution_context* context) {
    for (task_service* service : services) {
        if (service)
            parts_of(*service).waits.refuse_own_context(context);
    }
}

void detail::refuse_own_coroutine(std::span<task_service* const> services) {
    for (task_service* service : services) {
        if (service)
            parts_of(*service).waits.refuse_own_coroutine();
    }
}

void task_service::check(const task_options& settings) const {
    parts_->entrance.check(settings);
}

void task_service::offer(task&& t) {
    parts_->entrance.offer_through(parts_->store, t);
}

void task_service::offer(task&& t, const task_options& settings, detail::on_refusal refusal) {
    if (refusal == detail::on_refusal::call_handler)
        parts_->entrance.offer(t, settings);
    else
        parts_->entrance.try_offer(t, settings);
}

void task_service::offer_awaited(detail::job& j, const task_options& settings) {
    task t = to_first_task(j);
    inherit_time_left(j, detail::task_frame::current_job(), parts_->clock);
    parts_->entrance.try_offer(t, settings);
}

detail::job_ptr task_service::offer_when_room(task t) {
    return parts_->entrance.offer_when_room(std::move(t));
}

const std::string& task_service::name() const noexcept {
    return parts_->name();
}

statistics task_service::stats() const {
    return parts_->stats();
}

std::optional<task_timings> task_service::timings() const {
    return parts_->entrance.settings.timings ? std::optional(parts_->view.timings()) : std::nullopt;
}

} // namespace sluice
