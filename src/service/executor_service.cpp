#include <sluice/executor_service.hpp>

#include "service/service_core.hpp"

namespace sluice {

using detail::pool_sizes;
using detail::run_state;

void detail::offer(engine& e, task&& t, bool may_run_inline) {
    auto& service = static_cast<service_core&>(e);
    if (service.is_worker()) {
        if (may_run_inline && !this_worker_binding.self->in_reactor) {
            closure c = release(t);
            return service.run_in_caller(c);
        }
        if (may_run_inline)
            return dispatch(service, std::move(t));
        this_worker_binding.self->posted = true;
    }
    service.offer(t, true);
}

executor_service::executor_service(options settings)
    : core_(std::make_shared<detail::service_core>(*this, std::move(settings))), engine_(*core_) {}

// In the order that thread_pool::tear_down explains.
executor_service::~executor_service() {
    core_->end_threads();
    execution_context::shutdown();
    core_->close();
}

// These work on a copy of the pointer: a thread that awaits termination may destroy the service before they return.
void executor_service::shutdown() {
    std::shared_ptr(core_)->shutdown();
}

std::vector<task> executor_service::shutdown_now() {
    return std::shared_ptr(core_)->shutdown_now();
}

detail::job_ptr executor_service::drain(duration grace) {
    return std::shared_ptr(core_)->drain(grace);
}

bool executor_service::is_shutdown() const noexcept {
    return core_->state() != run_state::running;
}

bool executor_service::is_terminated() const noexcept {
    return core_->state() == run_state::terminated;
}

bool executor_service::await_termination(duration timeout) {
    core_->refuse_worker("await_termination()");
    const detail::job_ptr end = termination();
    if (detail::job_frame::holds(*end) && !is_terminated())
        detail::throw_error(errc::would_deadlock, "await_termination() in on_terminated");
    return is_terminated() || wait_for(*end, detail::milestone::settled, detail::deadline_after(timeout));
}

detail::job_ptr executor_service::termination() const {
    return core_->termination();
}

void executor_service::refuse_own_context(const execution_context* context) const {
    if (context == this)
        detail::throw_error(errc::would_deadlock, "a handler on pool " + detail::in_quotes(name()) + " awaits its end");
}

void executor_service::refuse_own_coroutine() const {
    if (core_->is_worker() && !detail::here().context)
        refuse_own_context(this);
}

void executor_service::wait_idle() {
    if (detail::task_annex* annex = core_->annex())
        annex->queue_due();
    // Only continuations can be waiting with no worker, if none could start when they came.
    if (core_->is_stranded() && !core_->staff() && core_->is_stranded())
        std::rethrow_exception(core_->refusal(errc::thread_start_failed));
    core_->wait_idle();
}

void executor_service::check(const task_options& settings) const {
    core_->check(settings);
}

void executor_service::offer(const detail::job_ptr& j, const task_options& settings, bool use_handler) {
    core_->offer(j, settings, use_handler);
}

detail::job_ptr executor_service::join_line(task t) {
    return core_->join_line(std::move(t), true);
}

std::optional<task> executor_service::evict_oldest() {
    return core_->evict_oldest();
}

bool executor_service::prestart_core_thread() {
    return core_->prestart();
}

std::size_t executor_service::prestart_all_core_threads() {
    std::size_t started = 0;
    while (core_->prestart())
        ++started;
    return started;
}

void executor_service::set_core_threads(count threads) {
    core_->resize("core_threads", [&](pool_sizes& s) { s.core = threads.value("core_threads"); });
}

void executor_service::set_max_threads(count threads) {
    core_->resize("max_threads", [&](pool_sizes& s) { s.max = threads.value("max_threads"); });
}

void executor_service::set_keep_alive(duration keep_alive) {
    core_->resize("keep_alive", [&](pool_sizes& s) { s.keep_alive = keep_alive; });
}

void executor_service::allow_core_timeout(bool allow) {
    core_->resize("allow_core_timeout", [&](pool_sizes& s) { s.core_timeout = allow; });
}

std::size_t executor_service::core_threads() const {
    return core_->sizes().core;
}

std::size_t executor_service::max_threads() const {
    return core_->sizes().max;
}

std::chrono::nanoseconds executor_service::keep_alive() const {
    return core_->sizes().keep_alive;
}

bool executor_service::allow_core_timeout() const {
    return core_->sizes().core_timeout;
}

const std::string& executor_service::name() const noexcept {
    return core_->name();
}

statistics executor_service::stats() const {
    return core_->stats();
}

std::optional<task_timings> executor_service::timings() const {
    return core_->timings();
}

std::vector<worker_status> executor_service::workers() const {
    return core_->roster().statuses();
}

namespace {

executor_service make(options settings, thread_factory factory) {
    settings.thread_factory = std::move(factory);
    return executor_service(std::move(settings));
}

} // namespace

executor_service make_fixed_thread_pool(count threads, thread_factory factory) {
    return make(options::fixed(threads), std::move(factory));
}

executor_service make_cached_thread_pool(thread_factory factory) {
    return make(options::cached(), std::move(factory));
}

executor_service make_single_thread_executor(thread_factory factory) {
    return make(options::single(), std::move(factory));
}

} // namespace sluice
