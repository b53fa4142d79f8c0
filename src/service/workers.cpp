#include "service/service_core.hpp"

#include "core/thread.hpp"

namespace sluice::detail {
namespace {

// The service whose thread factory this thread is inside.
constinit thread_local const service_core* starting_for = nullptr;

} // namespace

bool service_core::is_starting_here() const noexcept {
    return starting_for == this;
}

void service_core::publish() noexcept {
    state_.store(rules_.state);
    attention_.store(rules_.must_leave());
    at_max_.store(!rules_.may_grow() && rules_.starting == 0);
    is_understaffed_.store(rules_.starts_for_continuation());
    has_line_.store(!line_.empty());
    largest_threads_.set(std::max<std::uint64_t>(largest_threads_.get(), rules_.confirmed()));
    threads_.set(rules_.confirmed());
    tasks_->set_open(rules_.admits_by_push() && line_.empty());
    continuations_.set_open(rules_.is_staffed() && !closed_);
    outstanding().watch(rules_.watches_work());
}

// The worker is counted first, so that racing submitters cannot pass a limit while the lock is released for the
// factory. `first` is taken only on success.
bool service_core::start_worker(lock_type& lock, task* first) noexcept {
    if (is_starting_here()) // the factory, or on_error for its failure, has called back
        return false;
    const bool adds_load = first && tracks_load_;
    const std::uint64_t number = ++last_number_;
    ++rules_.workers;
    ++rules_.starting;
    ++alive_;
    load_ += adds_load;
    publish();
    lock.unlock();

    std::shared_ptr<service_worker> w;
    os_thread thread;
    {
        const scoped_value in_factory(starting_for, this);
        try {
            w = std::make_shared<service_worker>();
            w->name = name() + '-' + std::to_string(number);
            if (options_.timings)
                w->timings = std::make_unique<timing_recorders>();
            w->sleeper = &lot().enrol();
            auto body = [self = pin(), w] { self->serve(*w); };
            thread = options_.thread_factory ? launcher_.start(options_.thread_factory, w->name, std::move(body))
                                             : launcher_.start(w->name, std::move(body));
        } catch (...) {
            report(std::current_exception());
        }
    }

    const bool started = thread.joinable();
    if (!started && w && w->sleeper)
        lot().resign(*w->sleeper);
    lock.lock();
    --rules_.starting;
    if (started) {
        w->thread = std::move(thread);
        if (first) {
            w->first = std::move(*first);
            w->started.add(); // it is active from now on; serve() takes this back as it begins
            ++unqueued_;
        }
        roster_.add(*w);
    } else {
        --rules_.workers;
        --alive_;
        load_ -= adds_load;
    }
    if (w)
        w->state = started ? service_worker::launch::confirmed : service_worker::launch::failed;
    publish();
    launched_.notify_all();
    if (!started)
        try_terminate(lock);
    return started;
}

void service_core::serve(service_worker& w) noexcept {
    lock_type lock(mutex_);
    launched_.wait(lock, [&] { return w.state != service_worker::launch::pending; });
    if (w.state == service_worker::launch::failed) // the factory ran the body, but returned no thread to join
        return;
    lock.unlock();

    const scoped_value in_pool(this_worker_binding, {.pool = this, .self = &w});
    call_hook(options_.on_thread_start);
    work_until_dismissed(w);
    call_hook(options_.on_thread_stop);
    roster_.remove(w);
    lot().resign(*w.sleeper);
    if (w.orphaned)
        return;

    lock.lock();
    os_thread previous = std::exchange(last_departed_, std::move(w.thread));
    --alive_;
    without_task_ -= w.saw_no_task;
    try_terminate(lock);
    lock.unlock();
    if (previous.joinable())
        previous.join();
}

void service_core::uncount(service_worker& w) noexcept {
    rules_.workers -= std::exchange(w.counted, false);
    publish();
}

bool service_core::stays(service_worker& w) noexcept {
    const lock_type lock(mutex_);
    if (!rules_.must_leave())
        return true;
    uncount(w);
    return false;
}

std::optional<time_point> service_core::plan_sleep(service_worker& w, time_point idle_since) noexcept {
    const lock_type lock(mutex_);
    // The destructor waits for its word, but when it last looked, another thread had yet to let go of the last task.
    if (abandoning_.load() && !w.saw_no_task)
        return time_point::min();
    const time_point leaves_at = rules_.leaves_at(idle_since, outstanding().any());
    if (leaves_at == never || leaves_at > clock::now())
        return leaves_at;
    // If this was the last worker, uncounting it has closed the doors and set the watch on outstanding work. So what
    // came before is seen here, and what comes after starts a worker.
    uncount(w);
    if (!has_work() && !(rules_.confirmed() == 0 && outstanding().any()))
        return std::nullopt;
    w.counted = true;
    ++rules_.workers;
    publish();
    return time_point::min();
}

void service_core::on_work_changed() noexcept {
    lock_type lock(mutex_);
    if (outstanding().any()) {
        if (rules_.starts_for_continuation())
            start_worker(lock, nullptr);
    } else if (rules_.state == run_state::running) {
        lot().wake_poller(); // it may time out now
    } else {
        lot().wake_all();
        try_terminate(lock);
    }
}

bool service_core::staff() {
    lock_type lock(mutex_);
    if (rules_.starts_for_continuation())
        start_worker(lock, nullptr);
    if (!is_starting_here())
        launched_.wait(lock, [this] { return rules_.confirmed() > 0 || rules_.starting == 0; });
    return rules_.confirmed() > 0;
}

// A task was queued for an idle worker, which has taken a continuation instead. Each side adds to `load_` and then
// calls this if it is too high, so the later one does.
void service_core::make_up_for_lost_worker(lock_type& lock) noexcept {
    if (rules_.state < run_state::stop && rules_.may_grow() && load_.load() > rules_.workers && !tasks_->empty())
        start_worker(lock, nullptr);
}

bool service_core::prestart() {
    lock_type lock(mutex_);
    const bool has_use =
        rules_.state == run_state::running || (rules_.state == run_state::shutdown && !tasks_->empty());
    return has_use && rules_.workers < rules_.sizes.core && start_worker(lock, nullptr);
}

pool_sizes service_core::sizes() const {
    const lock_type lock(mutex_);
    return rules_.sizes;
}

void service_core::resize(const char* setting, const std::function<void(pool_sizes&)>& change) {
    if (!options_.resizable)
        throw_invalid_argument(setting, "cannot be changed: the service is single-threaded, or not resizable");
    lock_type lock(mutex_);
    pool_sizes next = rules_.sizes;
    change(next);
    next.check(setting);
    std::size_t wanted = std::min(excess(next.core, rules_.sizes.core), tasks_->size());
    rules_.sizes = next;
    publish();
    lot().wake_all(); // idle workers plan their sleep again
    while (wanted-- > 0 && rules_.starts_for_continuation() && start_worker(lock, nullptr)) {
    }
    serve_line(lock);
}

} // namespace sluice::detail
