#include <sluice/io_pool.hpp>

#include "core/report.hpp"
#include "core/thread.hpp"
#include "loop/idle_detector.hpp"
#include "loop/probe_record.hpp"
#include "task/context_watch.hpp"

#include <sluice/available_cpus.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace sluice::detail {
namespace {

constinit thread_local const io_pool_core* pool_of_this_thread = nullptr;

io_pool_options checked(io_pool_options settings) {
    constexpr std::size_t most_threads = 1 << 22; // Linux's limit, and no system has a higher one
    if (settings.pin_threads && !platform::can_pin_threads)
        throw_invalid_argument("pin_threads", "cannot be honoured: this system does not bind threads to CPUs");
    if (settings.name.empty())
        settings.name = "io";
    if (!settings.loops)
        settings.loops = available_cpus();
    if (const std::size_t loops = at_least_one(*settings.loops, "loops");
        at_least_one(settings.threads_per_loop, "threads_per_loop") > most_threads / loops)
        throw_invalid_argument("loops times threads_per_loop", "is more threads than a process can have");
    return settings;
}

} // namespace

// The threads share the core with the io_pool, so that one of their handlers may destroy that.
class io_pool_core : public std::enable_shared_from_this<io_pool_core> {
public:
    explicit io_pool_core(io_pool_options settings)
        : settings_(checked(std::move(settings))), launcher_(settings_.stack_size.value("stack_size")),
          loops_(*settings_.loops, settings_.threads_per_loop), idle_(loops_), restarts_(loops_.size()) {
        for (std::size_t i = 0; i < loops_.size(); ++i)
            watches_.emplace_back(context_watch::of(loops_[i]))->set_pool(*failures_);
    }

    io_pool_core(const io_pool_core&) = delete;

    ~io_pool_core() {
        if (error_)
            report({}, settings_.name, error_);
    }

    const io_pool_options& settings() const noexcept { return settings_; }
    const loop_set& loops() const noexcept { return loops_; }

    boost::asio::io_context& next() noexcept {
        return loops_[next_.fetch_add(1, std::memory_order_relaxed) % loops_.size()];
    }

    void start() {
        const std::lock_guard lock(mutex_);
        if (state_ != state::created)
            return;
        state_ = state::running;
        try {
            const std::size_t threads = loops_.size() * settings_.threads_per_loop;
            threads_.reserve(threads);
            for (; live_threads_ < threads; ++live_threads_, ++looping_threads_) {
                threads_.push_back(launcher_.start(settings_.name + '-' + std::to_string(live_threads_ + 1),
                                                   [self = shared_from_this(), i = live_threads_] { self->work(i); }));
            }
        } catch (...) {
            stop_locked();
            throw;
        }
    }

    void stop() {
        std::unique_lock lock(mutex_);
        const bool has_never_run = state_ == state::created;
        stop_locked();
        lock.unlock();
        if (has_never_run)
            give_up();
    }

    void join() {
        if (pool_of_this_thread == this)
            throw_error(errc::would_deadlock, "join() on a thread of the io_pool " + in_quotes(settings_.name));
        std::unique_lock lock(mutex_);
        if (state_ == state::running)
            idle_.begin();
        all_left_.wait(lock, [this] { return live_threads_ == 0; });
        const std::exception_ptr error = std::exchange(error_, nullptr);
        join_threads(std::move(lock));
        if (error)
            std::rethrow_exception(error);
    }

    void tear_down() noexcept {
        std::unique_lock lock(mutex_);
        stop_locked();
        join_threads(std::move(lock));
        failures_->close();
        if (pool_of_this_thread == this)
            return;
        idle_.release();
        loops_.shut_down(); // now, while the destructors of handlers can still use the io_pool
    }

private:
    // created -> running, by start(). Either -> stopped, by stop(), an unhandled exception or the end of the work.
    enum class state { created, running, stopped };

    // A loop may be restarted only while no thread is in its run(), so its threads meet here whenever it stops.
    struct restart_barrier {
        std::size_t arrived = 0;
        std::uint64_t generation = 0;
        std::condition_variable passed;
    };

    void work(std::size_t thread) noexcept {
        pool_of_this_thread = this;
        const std::size_t loop = thread / settings_.threads_per_loop;
        if (settings_.pin_threads)
            attempt([&] { platform::pin_this_thread(thread); });
        if (settings_.on_thread_start)
            attempt(settings_.on_thread_start);
        std::optional<only_thread_of> serial;
        if (settings_.threads_per_loop.value() == 1)
            serial.emplace(loops_[loop]);
        for (bool running = true; running;) {
            probes_run = 0;
            std::size_t handlers = 0;
            bool threw = false;
            while (!attempt([&] { handlers = run_until_stopped(loops_[loop]); }))
                threw = true;
            running = await_restart(loop, threw || handlers > probes_run);
        }
        serial.reset();
        if (is_last_to_stop())
            give_up();
        if (settings_.on_thread_stop)
            attempt(settings_.on_thread_stop);
        const std::lock_guard lock(mutex_);
        if (--live_threads_ == 0)
            all_left_.notify_all();
    }

    bool is_last_to_stop() noexcept {
        const std::lock_guard lock(mutex_);
        return --looping_threads_ == 0;
    }

    // Settles the futures of the tasks that will now never run. Their captures may own sockets of any loop, so this
    // waits until none is running.
    void give_up() noexcept {
        for (const std::shared_ptr<context_watch>& watch : watches_)
            watch->end();
    }

    // Returns false if `step` threw.
    template <class Step>
    bool attempt(const Step& step) noexcept {
        std::exception_ptr error;
        try {
            step();
            return true;
        } catch (...) {
            error = std::current_exception();
        }
        if (!settings_.on_error) {
            const std::lock_guard lock(mutex_);
            stop_locked();
            if (!error_) {
                error_ = std::exchange(error, nullptr);
                return false;
            }
        }
        report(settings_.on_error, settings_.name, std::move(error));
        return false;
    }

    // Returns false if the pool has stopped instead.
    bool await_restart(std::size_t loop, bool ran_handlers) {
        std::unique_lock lock(mutex_);
        if (loops_.size() == 1) // whether it is out of work or was told to stop, so is the pool
            stop_locked();
        if (state_ == state::stopped)
            return false;
        idle_.record(loop, ran_handlers, probes_run > 0);
        restart_barrier& barrier = restarts_[loop];
        if (++barrier.arrived < settings_.threads_per_loop) {
            const std::uint64_t generation = barrier.generation;
            barrier.passed.wait(lock, [&] { return barrier.generation != generation || state_ == state::stopped; });
        } else {
            barrier.arrived = 0;
            ++barrier.generation;
            barrier.passed.notify_all();
            if (idle_.restart(loop))
                stop_locked();
        }
        return state_ != state::stopped;
    }

    // Loops are restarted only under mutex_, so a restart cannot undo this.
    void stop_locked() {
        if (std::exchange(state_, state::stopped) == state::stopped)
            return;
        for (std::size_t i = 0; i < loops_.size(); ++i) {
            loops_[i].stop();
            restarts_[i].passed.notify_all();
        }
    }

    void join_threads(std::unique_lock<std::mutex> lock) noexcept {
        std::vector<os_thread> threads = std::exchange(threads_, {});
        lock.unlock();
        for (os_thread& thread : threads)
            thread.join();
    }

    const io_pool_options settings_;
    const thread_launcher launcher_;
    const boost::intrusive_ptr<failure_sink> failures_{new failure_sink(settings_.name, settings_.on_error)};
    loop_set loops_;
    std::vector<std::shared_ptr<context_watch>> watches_;
    std::atomic<std::size_t> next_{0};

    std::mutex mutex_; // guards all that follows
    state state_ = state::created;
    idle_detector idle_;
    std::vector<restart_barrier> restarts_;
    std::vector<os_thread> threads_;
    std::size_t live_threads_ = 0;
    std::size_t looping_threads_ = 0; // those of them that may still run a handler
    std::condition_variable all_left_;
    std::exception_ptr error_; // for join() to rethrow
};

} // namespace sluice::detail

namespace sluice {

io_pool::io_pool(io_pool_options settings) : core_(std::make_shared<detail::io_pool_core>(std::move(settings))) {}

io_pool::~io_pool() {
    core_->tear_down();
}

boost::asio::io_context& io_pool::next() noexcept {
    return core_->next();
}

boost::asio::io_context& io_pool::operator[](std::size_t index) {
    if (index >= size()) {
        throw std::out_of_range("sluice: the io_pool " + detail::in_quotes(name()) + " has " + std::to_string(size()) +
                                " loops, so none has the index " + std::to_string(index));
    }
    return core_->loops()[index];
}

std::size_t io_pool::size() const noexcept {
    return core_->loops().size();
}

std::size_t io_pool::threads_per_loop() const noexcept {
    return core_->settings().threads_per_loop;
}

const std::string& io_pool::name() const noexcept {
    return core_->settings().name;
}

void io_pool::start() {
    core_->start();
}

// A handler may destroy the io_pool while these two wait, so they hold the core themselves.
void io_pool::join() {
    std::shared_ptr(core_)->join();
}

void io_pool::run() {
    const auto core = core_;
    core->start();
    core->join();
}

void io_pool::stop() {
    std::shared_ptr(core_)->stop();
}

} // namespace sluice
