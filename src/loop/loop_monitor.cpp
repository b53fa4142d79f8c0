#include <sluice/loop_monitor.hpp>

#include "asio/contexts.hpp"
#include "core/report.hpp"
#include "core/thread.hpp"
#include "loop/probe_record.hpp"
#include "task/context_watch.hpp"

#include <boost/asio/post.hpp>

#include <condition_variable>
#include <map>

namespace sluice::detail {
namespace {

// It refers to neither the monitor nor the executor, so it may outlive the first and be destroyed with the second.
class lag_probe {
public:
    explicit lag_probe(std::shared_ptr<probe_record> record) noexcept : record_(std::move(record)) {}
    lag_probe(lag_probe&&) noexcept = default;

    ~lag_probe() {
        if (record_)
            record_->probe_dropped();
    }

    void operator()() noexcept {
        ++probes_run;
        std::exchange(record_, nullptr)->probe_ran(clock::now());
    }

private:
    std::shared_ptr<probe_record> record_;
};

struct watched_loop {
    // The scheduler of one of Sluice's pools does not stop when the pool does.
    bool is_stopped() const noexcept { return context->has_ended() || (has_stopped && has_stopped()); }

    boost::asio::any_io_executor executor;
    std::shared_ptr<context_watch> context;
    std::function<bool()> has_stopped;
    std::shared_ptr<probe_record> record;
};

[[noreturn]] void throw_bad_name(std::string_view name, std::string_view problem) {
    throw_invalid_argument("the loop name " + in_quotes(name), problem);
}

} // namespace

// The thread shares the core with the loop_monitor, so that on_stall may destroy that.
class monitor_core : public std::enable_shared_from_this<monitor_core> {
public:
    // Copying or destroying an executor is user code, so under the lock only these pointers are handled.
    using loop_map = std::map<std::string, std::shared_ptr<const watched_loop>, std::less<>>;

    explicit monitor_core(loop_monitor_options settings) : settings_(std::move(settings)) {
        if (settings_.every <= duration())
            throw_invalid_argument("every", "must be positive");
        if (settings_.stall_after <= duration())
            throw_invalid_argument("stall_after", "must be positive");
    }

    void start() {
        thread_ = start_helper_thread("sluice-monitor", [self = shared_from_this()] { self->run(); });
    }

    void stop() noexcept {
        loop_map loops;
        {
            const std::lock_guard lock(mutex_);
            stopping_ = true;
            changed_.notify_all();
        }
        thread_.join();
        const std::lock_guard lock(mutex_);
        loops.swap(loops_); // the executors must go now, while their contexts are known to be alive
    }

    std::shared_ptr<const watched_loop> prepare(const boost::asio::any_io_executor& executor) const {
        if (!executor)
            throw_invalid_argument("the executor to watch", "must not be empty");
        const auto idle = boost::asio::prefer(executor, boost::asio::execution::outstanding_work_t::untracked_t());
        boost::asio::execution_context& context = boost::asio::query(idle, boost::asio::execution::context);
        return std::make_shared<watched_loop>(
            watched_loop{idle, context_watch::of(context), stop_test(context),
                         std::make_shared<probe_record>(settings_.every, settings_.stall_after)});
    }

    // Adds all of them, or none.
    void add(loop_map added) {
        const std::lock_guard lock(mutex_);
        for (const auto& [name, loop] : added) {
            if (loops_.contains(name))
                throw_bad_name(name, "is in use");
        }
        loops_.merge(added);
        has_new_loops_ = true;
        changed_.notify_all();
    }

    void remove(std::string_view name) {
        loop_map::node_type removed;
        std::unique_lock lock(mutex_);
        removed = loops_.extract(find(name));
        if (std::this_thread::get_id() != thread_id_)
            changed_.wait(lock, [&] { return in_use_ != removed.mapped()->record; });
    }

    histogram lag(std::string_view name) const {
        const std::lock_guard lock(mutex_);
        return find(name)->second->record->lag();
    }

    static std::vector<loop_lag> lags(const loop_monitor& monitor) {
        std::vector<loop_lag> result;
        const std::lock_guard lock(monitor.core_->mutex_);
        for (const auto& [name, loop] : monitor.core_->loops_)
            result.push_back({name, loop->record->lag()});
        return result;
    }

private:
    loop_map::const_iterator find(std::string_view name) const {
        const auto found = loops_.find(name);
        if (found == loops_.end())
            throw_bad_name(name, "is not being watched");
        return found;
    }

    // A probe that has run does not wake this thread. If it did, the next might be posted before the loop had seen that
    // it was out of work, again and again.
    void run() noexcept {
        std::unique_lock lock(mutex_);
        thread_id_ = std::this_thread::get_id();
        while (!stopping_) {
            has_new_loops_ = false;
            time_point next = check_all(lock);
            if (next != never) // a freeze shows only in how late this thread wakes, so it must not sleep through one
                next = std::min(next, later(expected_, settings_.stall_after / 2));
            changed_.wait_until(lock, waitable(next), [this] { return stopping_ || has_new_loops_; });
            expected_ = std::max(expected_, next);
        }
    }

    // Returns when to come back. The map may change during each check, so the next loop is found by name.
    time_point check_all(std::unique_lock<std::mutex>& lock) noexcept {
        time_point next = never;
        try {
            std::string name;
            for (auto at = loops_.begin(); at != loops_.end() && !stopping_; at = loops_.upper_bound(name)) {
                name = at->first;
                std::shared_ptr<const watched_loop> loop = at->second;
                in_use_ = loop->record;
                lock.unlock();
                next = std::min(next, check(name, std::move(loop)));
                lock.lock();
                in_use_ = nullptr;
                changed_.notify_all();
            }
        } catch (const std::bad_alloc&) { // for the name's copy: the loops that are left wait for the next round
            next = std::min(next, deadline_after(settings_.every));
        }
        return next;
    }

    time_point check(const std::string& name, std::shared_ptr<const watched_loop> loop) noexcept {
        const bool stopped = loop->is_stopped();
        const time_point now = clock::now();
        if (now > later(expected_, std::max<std::chrono::nanoseconds>(settings_.stall_after / 4, shortest_freeze)))
            thawed_ = now;
        expected_ = now;
        const auto [what, look_again] = loop->record->look(now, stopped, thawed_);
        try {
            if (what == probe_record::action::send_probe)
                boost::asio::post(loop->executor, lag_probe(loop->record));
            loop = nullptr; // on_stall may unwatch the loop and destroy its context
            if (what == probe_record::action::report_stall && settings_.on_stall)
                settings_.on_stall(name);
        } catch (...) {
            report({}, name, std::current_exception());
        }
        if (what == probe_record::action::report_stall) // a slow on_stall is no freeze
            expected_ = clock::now();
        return look_again;
    }

    static constexpr std::chrono::milliseconds shortest_freeze{10};

    const loop_monitor_options settings_;

    // Only the monitor's thread uses these two. If it is running much later than expected, the whole process was
    // frozen.
    time_point expected_ = never;
    time_point thawed_ = time_point::min();
    os_thread thread_; // used only by the loop_monitor's constructor and destructor

    mutable std::mutex mutex_; // guards all that follows
    std::condition_variable changed_;
    loop_map loops_;
    std::shared_ptr<probe_record> in_use_; // that of the loop which the thread is using, unlocked
    std::thread::id thread_id_;
    bool has_new_loops_ = false;
    bool stopping_ = false;
};

std::vector<loop_lag> lags_of(const loop_monitor& monitor) {
    return monitor_core::lags(monitor);
}

} // namespace sluice::detail

namespace sluice {

loop_monitor::loop_monitor(loop_monitor_options settings)
    : core_(std::make_shared<detail::monitor_core>(std::move(settings))) {
    core_->start();
}

loop_monitor::~loop_monitor() {
    core_->stop();
}

void loop_monitor::add(std::string name, const boost::asio::any_io_executor& executor) {
    detail::monitor_core::loop_map added;
    added.emplace(std::move(name), core_->prepare(executor));
    core_->add(std::move(added));
}

void loop_monitor::watch(io_pool& loops) {
    detail::monitor_core::loop_map added;
    for (std::size_t i = 0; i < loops.size(); ++i)
        added.emplace(loops.name() + '-' + std::to_string(i + 1), core_->prepare(loops[i].get_executor()));
    core_->add(std::move(added));
}

void loop_monitor::unwatch(std::string_view name) {
    core_->remove(name);
}

histogram loop_monitor::lag(std::string_view name) const {
    return core_->lag(name);
}

} // namespace sluice
