#include "limiter/limiter_core.hpp"

#include "core/report.hpp"
#include "core/scope.hpp"
#include "queue/task_queue.hpp"
#include "task/context_watch.hpp"

namespace sluice::detail {
namespace {

// A batch ends after this many tasks or this long, and the executor's other handlers get their turn.
constexpr unsigned longest_batch = 16;
constexpr std::chrono::microseconds batch_time{50};

std::string limiter_name(std::string name) {
    static constinit std::atomic<std::uint64_t> unnamed{0};
    return name.empty() ? "limiter-" + std::to_string(++unnamed) : std::move(name);
}

admission_settings limiter_admission(limiter_options& settings, rejection_policy on_reject,
                                     std::shared_ptr<alarm_clock> timekeeper) {
    admission_settings result = common_settings(settings, std::move(on_reject), std::move(timekeeper));
    result.takes_keys = settings_of(settings.queue).is_plain_fifo();
    result.owns_every_future = true;
    return result;
}

// Stops a limiter whose executor will run nothing more, so that nobody waits for its tasks in vain.
class context_end_job final : public job {
public:
    explicit context_end_job(std::weak_ptr<limiter_core> core) noexcept : core_(std::move(core)) {}

private:
    void destroy_callable() noexcept override {
        if (const auto core = core_.lock(); core && error() == errc::shut_down)
            persist("a limiter", [&] { core->parts().shutdown_now(); });
    }

    const std::weak_ptr<limiter_core> core_;
};

} // namespace

limiter_core::limiter_core(std::vector<limiter_target> targets, limiter_options settings, rejection_policy on_reject,
                           std::shared_ptr<alarm_clock> timekeeper)
    : name_(limiter_name(std::move(settings.name))), on_error_(std::move(settings.on_error)),
      parts_(backend_, name_, limiter_admission(settings, std::move(on_reject), std::move(timekeeper)), {}),
      timings_(settings.timings ? std::make_unique<timing_recorders>() : nullptr),
      places_(settings, targets.size(), parts_.entrance.clock()->now()), lanes_(*this, std::move(targets)) {
    if (places_.has_rate()) {
        rate_alarm_ = std::make_unique<alarm>(parts_.entrance.clock(), [this] {
            parts_.entrance.shed_stale_tasks();
            lock_type lock(mutex_);
            rate_alarm_due_ = never;
            line_awaits_rate_ = false;
            follow_up(std::move(lock));
        });
    }
}

std::shared_ptr<limiter_core> limiter_core::make(std::vector<limiter_target> targets, limiter_options settings,
                                                 rejection_policy on_reject, std::shared_ptr<alarm_clock> timekeeper) {
    boost::asio::execution_context* const context = targets.front().context;
    auto core = std::make_shared<limiter_core>(std::move(targets), std::move(settings), std::move(on_reject),
                                               std::move(timekeeper));
    core->context_end_ = new context_end_job(core);
    const std::shared_ptr<context_watch> watch = context_watch::of(*context);
    core->self_ = core;
    try {
        watch->add(*core->context_end_);
    } catch (...) {
        core->self_.reset();
        throw;
    }
    return core;
}

void limiter_core::close() noexcept {
    const auto keep = shared_from_this();
    context_end_->cancel(errc::cancelled, false);
    parts_.entrance.silence();
    // shutdown_now(), without the memory for a list.
    parts_.control.request(run_state::stop);
    while (task t = parts_.backend.take_next())
        parts_.entrance.withdraw(t, fate::drained, errc::shut_down);
    stop_.request_stop();
    lanes_.close(lock_type(mutex_));
    lock_type lock(mutex_);
    destroy_dropped(lock);
}

void limiter_core::report(std::exception_ptr error) const noexcept {
    detail::report(on_error_, name_, std::move(error));
}

boost::asio::any_io_executor limiter_core::executor(std::size_t lane) const {
    const lock_type lock(mutex_);
    return lanes_.executor(lane);
}

std::size_t limiter_core::limit() const {
    const lock_type lock(mutex_);
    return places_.limit();
}

void limiter_core::set_limit(std::size_t limit) noexcept {
    const auto keep = shared_from_this();
    parts_.entrance.shed_stale_tasks();
    lock_type lock(mutex_);
    places_.set_limit(limit);
    follow_up(std::move(lock));
}

bool limiter_core::has_unfinished() const noexcept {
    return places_.accepted() > completed_ + parts_.tally.withdrawn() || settling_ > 0;
}

// Fails for a job that has just been cancelled, whose withdraw() is on its way and will count it.
bool limiter_core::claim(closure& c) noexcept {
    job* const j = job_in(c);
    if (!j || j->claim(*this))
        return true;
    discard_dead(j); // not the last reference: the canceller has one
    return false;
}

void limiter_core::withdraw(job& j, errc why) noexcept {
    const auto keep = shared_from_this();
    lock_type lock(mutex_);
    if (limiter_entry* entry = places_.find(j)) {
        places_.remove(*entry);
        discard_dead(&j);
    }
    parts_.tally.withdrawn(fate_of(why));
    follow_up(std::move(lock));
}

// `make_run` is called if the task can begin.
template <class MakeRun>
bool limiter_core::begin(limiter_entry& entry, closure& out, MakeRun make_run) noexcept {
    const place held = entry.held;
    out = places_.begin(entry);
    if (!claim(out)) {
        places_.release(held);
        return false;
    }
    limiter_run& run = make_run();
    run.about = {.task = job_in(out), .held = held, .since = {}};
    if (timings_) {
        run.about.since = parts_.entrance.clock()->now();
        timings_->queue_wait.record(between(stamp_of(out), run.about.since));
    }
    active_.push_back(run);
    return true;
}

void limiter_core::count_and_release(limiter_run& run) noexcept {
    active_.erase(active_.iterator_to(run));
    places_.release(run.about.held);
    if (run.skipped_for)
        return parts_.tally.withdrawn(*run.skipped_for);
    ++completed_;
    failed_ += run.failed;
    if (timings_)
        timings_->run_time.record(between(run.about.since, parts_.entrance.clock()->now()));
}

// The next task is not given the place yet, so that it finds this one's future settled.
void limiter_core::give_back_place(limiter_run& run) noexcept {
    const lock_type lock(mutex_);
    count_and_release(run);
    run.now = limiter_run::stage::settling;
    ++settling_;
}

void limiter_core::conclude(limiter_run& run) noexcept {
    if (run.now == limiter_run::stage::holds_place)
        count_and_release(run);
    settling_ -= run.now == limiter_run::stage::settling;
    run.now = limiter_run::stage::over;
}

void limiter_core::finish(limiter_run& run) noexcept {
    parts_.entrance.shed_stale_tasks();
    lock_type lock(mutex_);
    conclude(run);
    follow_up(std::move(lock));
}

boost::asio::any_io_executor limiter_core::pass_on(limiter_run& run, limiter_run& heir) {
    const lock_type lock(mutex_);
    boost::asio::any_io_executor where = lanes_.executor(run.about.held.lane);
    if (!where) // the limiter was destroyed just as the task began
        throw_error(errc::shut_down, "limiter " + in_quotes(name_));
    heir.about = run.about;
    active_.insert(active_.erase(active_.iterator_to(run)), heir);
    run.now = limiter_run::stage::over;
    return where;
}

bool limiter_core::begin_permit(lock_type& lock) noexcept {
    if (places_.ready_permits().empty())
        return false;
    closure c{};
    const auto wanted = [&]() -> permit_job& { return static_cast<permit_job&>(*job_in(c)); };
    if (begin(places_.ready_permits().front(), c,
              [&]() -> limiter_run& { return wanted().make_run(shared_from_this()); })) {
        lock.unlock();
        boost::intrusive_ptr(&wanted(), false)->begin(context_.stop);
        lock.lock();
    }
    return true;
}

bool limiter_core::post_batch(lock_type& lock) noexcept {
    for (std::size_t lane = 0; lane < lanes_.size() && lanes_.is_open(); ++lane) {
        const std::size_t wanted = std::max<std::size_t>(places_.ready(lane).size(), lane == 0 && !dropped_.empty());
        if (lanes_.pending(lane) < wanted) {
            lanes_.post(lock, lane);
            return true;
        }
    }
    return false;
}

void limiter_core::set_rate_alarm() noexcept {
    const bool is_wanted =
        state_ < run_state::stop && (places_.has_claim() || !reservations_.empty() || line_awaits_rate_);
    if (const time_point due = is_wanted ? places_.rate_allows_at() : never; due < rate_alarm_due_)
        rate_alarm_->set(rate_alarm_due_ = due, weak_from_this());
}

// Each step that releases the lock is followed by a fresh look at everything.
void limiter_core::dispatch(lock_type& lock) noexcept {
    // An executor that destroys what it is given comes back here for each task. The outermost call sees to them all.
    static constinit thread_local const limiter_core* dispatching = nullptr;
    static constinit thread_local unsigned depth = 0;
    const scoped_value deeper(depth, dispatching == this ? depth + 1 : 0);
    if (depth > 8)
        return;
    const scoped_value here(dispatching, this);
    do
        grant(lock);
    while (state_ < run_state::stop
               ? begin_permit(lock) || post_batch(lock) || lanes_.update_guard(lock, places_.waiting() > 0)
               : post_batch(lock) || lanes_.update_guard(lock, false));
    if (rate_alarm_)
        set_rate_alarm();
}

void limiter_core::follow_up(lock_type lock) noexcept {
    dispatch(lock);
    if (idle_waiters_ > 0)
        idle_.notify_all();
    if (state_ >= run_state::tidying && !lanes_.has_batches())
        self_.reset(); // not the last reference
    lock.unlock();
    parts_.entrance.made_room();
    parts_.control.reconsider();
}

void limiter_core::destroy_dropped(lock_type& lock) noexcept {
    if (dropped_.empty())
        return;
    std::forward_list<task> taken = std::exchange(dropped_, {});
    ++destroying_;
    lock.unlock();
    taken.clear();
    lock.lock();
    --destroying_;
}

void limiter_core::run_batch(std::size_t lane) noexcept {
    const auto keep = shared_from_this();
    const time_point turn_ends = clock::now() + batch_time;
    parts_.entrance.shed_stale_tasks();
    lock_type lock(mutex_);
    for (unsigned runs = 1;; ++runs) {
        --lanes_.pending(lane);
        if (lane == 0)
            destroy_dropped(lock);
        limiter_run run(*this, nullptr);
        closure c{};
        if (places_.ready(lane).empty() || state_ >= run_state::stop ||
            !begin(places_.ready(lane).front(), c, [&]() -> limiter_run& { return run; }))
            break;
        lock.unlock();
        parts_.entrance.made_room();
        {
            const limiter_run::inside in_task(*this);
            run_task(c, &context_, run);
        }
        const bool goes_on = runs < longest_batch && clock::now() < turn_ends;
        parts_.entrance.shed_stale_tasks();
        lock.lock();
        conclude(run);
        if (!goes_on)
            break;
        ++lanes_.pending(lane);
        dispatch(lock);
    }
    lanes_.batch_ended();
    follow_up(std::move(lock));
}

// Unless the batch was one too many, a task goes with it.
void limiter_core::batch_dropped(std::size_t lane) noexcept {
    const auto keep = shared_from_this();
    lock_type lock(mutex_);
    --lanes_.pending(lane);
    if (entry_line& ready = places_.ready(lane); ready.size() > lanes_.pending(lane)) {
        if (closure c = places_.remove(ready.front()); claim(c)) {
            task lost = adopt(c);
            lock.unlock();
            parts_.entrance.withdraw(lost, fate::cancelled, errc::shut_down);
            lost = {};
            lock.lock();
        }
    }
    destroy_dropped(lock);
    lanes_.batch_ended();
    follow_up(std::move(lock));
}

} // namespace sluice::detail
