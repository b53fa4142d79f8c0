#include <sluice/executor_service.hpp>

#include "service/service_core.hpp"

#include <boost/polymorphic_cast.hpp>

namespace sluice {

using detail::pool_sizes;
using detail::run_state;

namespace {

pool_sizes sizes_of(detail::service_core& core) {
    const auto lock = core.workers().lock();
    return core.workers().rules(lock).sizes;
}

// It takes a copy of the pointer: a task that it lets run may destroy the service.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void change_sizes(std::shared_ptr<detail::service_core> core, const char* setting,
                  const std::function<void(pool_sizes&)>& change) {
    if (!core->is_resizable())
        detail::throw_invalid_argument(setting, "cannot be changed: the service is single-threaded, or not resizable");
    detail::worker_group& workers = core->workers();
    auto lock = workers.lock();
    const detail::pool_rules& rules = workers.rules(lock);
    pool_sizes next = rules.sizes;
    change(next);
    next.check(setting);
    const std::size_t backlog = core->store().tasks().size();
    std::size_t wanted = std::min(detail::excess(next.core, rules.sizes.core), backlog);
    workers.change(lock, [&](detail::pool_rules& r) { r.sizes = next; });
    core->on_sizes_changed();
    const auto serves_backlog = [&] {
        if (wanted > 0 && rules.starts_for_continuation())
            return --wanted, true;
        return core->has_unserved_task(rules);
    };
    while (serves_backlog() && workers.start(lock)) {
    }
    lock.unlock();
    core->parts().entrance.made_room();
    core->watch_for_stall();
}

BOOST_NOINLINE void run_here(detail::service_core& service, task& t) noexcept {
    detail::closure c = detail::release(t);
    service.run_in_caller(c);
}

} // namespace

// A coroutine cannot be part of the caller, so it is offered even where a function would run inline.
void detail::offer(engine& e, task&& t, bool may_run_inline) {
    auto& service = boost::polymorphic_downcast<service_core&>(e);
    if (service.is_worker()) {
        may_run_inline = may_run_inline && !holds_coroutine(t);
        if (may_run_inline && has_job(t))
            job_in(t)->outcome.prefer_failures(service.parts().failures.get());
        if (may_run_inline && service.may_run_inline())
            return run_here(service, t);
        if (may_run_inline)
            return dispatch(service, std::move(t));
        this_worker_binding.self->posted = true;
    }
    service.parts().entrance.offer_through(service.store(), t);
}

executor_service::executor_service(options settings) {
    detail::rejection_policy on_reject = std::move(settings.on_reject.policy_);
    if (auto& with_service = settings.on_reject.with_service_) {
        on_reject.custom = [this, handler = std::move(with_service)](task t, boost::system::error_code why) {
            handler(std::move(t), *this, why);
        };
    }
    core_ = std::make_shared<detail::service_core>(*this, std::move(settings), std::move(on_reject));
    core_->introduce_to_context();
    engine_ = detail::engine_ref(*core_);
    parts_ = core_->parts().pin();
}

// In the order that thread_pool::tear_down explains.
executor_service::~executor_service() {
    core_->end_threads();
    execution_context::shutdown();
    core_->close();
}

bool executor_service::prestart_core_thread() {
    auto lock = core_->workers().lock();
    const detail::pool_rules& rules = core_->workers().rules(lock);
    const bool has_use =
        rules.state == run_state::running || (rules.state < run_state::stop && !core_->store().tasks().empty());
    return has_use && rules.workers < rules.sizes.core && core_->workers().start(lock);
}

std::size_t executor_service::prestart_all_core_threads() {
    std::size_t started = 0;
    while (prestart_core_thread())
        ++started;
    return started;
}

void executor_service::set_core_threads(count threads) {
    change_sizes(core_, "core_threads", [&](pool_sizes& s) { s.core = threads.value("core_threads"); });
}

void executor_service::set_max_threads(count threads) {
    change_sizes(core_, "max_threads", [&](pool_sizes& s) { s.max = threads.value("max_threads"); });
}

void executor_service::resize(count core, count max) {
    change_sizes(core_, "core_threads", [&](pool_sizes& s) {
        s.core = core.value("core_threads");
        s.max = max.value("max_threads");
    });
}

void executor_service::set_keep_alive(duration keep_alive) {
    change_sizes(core_, "keep_alive", [&](pool_sizes& s) { s.keep_alive = keep_alive; });
}

void executor_service::allow_core_timeout(bool allow) {
    change_sizes(core_, "allow_core_timeout", [&](pool_sizes& s) { s.core_timeout = allow; });
}

std::size_t executor_service::core_threads() const {
    return sizes_of(*core_).core;
}

std::size_t executor_service::max_threads() const {
    return sizes_of(*core_).max;
}

std::chrono::nanoseconds executor_service::keep_alive() const {
    return sizes_of(*core_).keep_alive;
}

bool executor_service::allow_core_timeout() const {
    return sizes_of(*core_).core_timeout;
}

std::vector<worker_status> executor_service::workers() const {
    return core_->workers().roster().statuses();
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
