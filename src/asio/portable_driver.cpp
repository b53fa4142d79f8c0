// The driver for every reactor and every Boost. It calls only members that are public in Asio's classes.

#include "asio/tuning.hpp"

#if !defined(SLUICE_TUNED_DRIVER) && !defined(BOOST_ASIO_HAS_IOCP)

#include "asio/contexts.hpp"
#include "asio/scheduler_driver.hpp"
#include "core/call_guard.hpp"
#include "core/scope.hpp"

#include <mutex>
#include <thread>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// Workers call the scheduler's poll_one() and wait_one(), which may run any handler at once. So a worker counts as busy
// when it calls them, and goes idle only inside run() below, which the scheduler calls when it has nothing to run.
//
// Nothing says when an operation enters the scheduler's queue. The only way for a pool's posts to keep their order with
// completions is to go through that queue too, so they do, once the pool has an I/O object.
class portable_driver final : public scheduler_driver {
public:
    portable_driver(client& c, bool takes_posts) noexcept : scheduler_driver(c), takes_posts_(takes_posts) {}

private:
    struct posted_task final : operation, recycled {
        posted_task(portable_driver& d, task&& t) noexcept : operation(run_or_drop), driver(d), work(std::move(t)) {}

        static void run_or_drop(void* is_run, operation* base, const error_code&, std::size_t) {
            std::unique_ptr<posted_task> self(static_cast<posted_task*>(base));
            --self->driver.queued_posts_;
            if (!is_run)
                return;
            portable_driver& owner = self->driver;
            closure c = std::exchange(closure_of(self->work), {});
            self.reset();
            completing = nullptr;
            owner.run_counted(c);
        }

        portable_driver& driver;
        task work;
    };

    // Ends a wait that has no reactor to interrupt. It is not counted as pending, so it makes up for its own end.
    struct wake_up final : operation {
        wake_up() noexcept : operation(run_or_drop) {}

        static void run_or_drop(void* owner, operation* base, const error_code&, std::size_t) {
            if (!owner)
                return;
            static_cast<scheduler*>(owner)->compensating_work_started();
            static_cast<wake_up*>(base)->is_queued.store(false);
        }

        std::atomic<bool> is_queued{false};
    };

    // What a worker is doing inside the scheduler.
    struct visit {
        bool is_collecting = false;
        const std::function<void()>* sleep = nullptr;
        operation_list* ready = nullptr; // set while `sleep` is being called
    };

    struct reactor_exists {};

    void on_installed() override { reactor_spins_ = spins("task_usec"); }
    void on_first_io_object() noexcept override { has_news_.store(true); } // the sleeper is not yet in the reactor
    void before_shutdown() noexcept override { posts_.close(); }

    // The scheduler shows that it has no work only by stopping, so this takes the driver's own unit away for a moment.
    bool scheduler_has_work() noexcept override {
        const scoped_value asking(is_asking_for_work, true);
        scheduler_->restart();
        scheduler_->work_finished();
        scheduler_->work_started();
        const bool is_out_of_work = scheduler_->stopped();
        scheduler_->restart();
        return !is_out_of_work;
    }

    bool has_news(bool has_workers) const noexcept override { return queued_posts_ > 0 || (has_workers && has_news_); }

    void wake() noexcept override {
        is_woken_.store(true);
        if (scheduler_task* const reactor = reactor_.load())
            reactor->interrupt();
        else if (!wake_up_.is_queued.exchange(true))
            scheduler_->post_deferred_completion(&wake_up_);
    }

    bool take_post(task& t) override {
        if (!takes_posts_ || is_collecting_here()) // what has just left the scheduler's queue must not go to its back
            return false;
        const call_guard::pass is_open(posts_);
        if (!is_open)
            return false;
        auto* const posted = new posted_task(*this, std::move(t));
        ++queued_posts_;
        ++bypassed_queue_;
        scheduler_->post_immediate_completion(posted, false);
        return true;
    }

    void serve(const std::function<void()>& loop) noexcept override {
        const scoped_value no_visit(current_visit, nullptr);
        const scoped_value nothing_ended(has_ended_operations, false);
        with_handler_cache(loop);
    }

    bool wait(time_point deadline) noexcept override {
        const long usec = microseconds_until(deadline);
        if (current_visit && current_visit->ready) {
            reactor_.load()->run(reactor_spins_ ? 0 : usec, *current_visit->ready);
        } else {
            while_no_reactor(true, [&](error_code& none) {
                if (is_woken_.exchange(false))
                    return std::size_t{0};
                return usec < 0 ? scheduler_->run_one(none) : scheduler_->wait_one(usec, none);
            });
            is_woken_.exchange(false);
        }
        return false;
    }

    // A pool that sends its posts through the scheduler needs nothing more: operations take their turn among those.
    void catch_up() noexcept override {
        if (!has_io_objects())
            return while_no_reactor(false, [this](error_code& none) { return scheduler_->poll_one(none); });
        for (int left = takes_posts_ ? 0 : 128; left > 0 && run_next();)
            --left;
    }

    bool settle() noexcept override { return std::exchange(has_ended_operations, false); }

    bool run_next() noexcept override {
        return !is_collecting_.load() && enter({}, [this](error_code& none) { return scheduler_->poll_one(none); });
    }

    // If another worker has the reactor, the scheduler waits for this long.
    bool run_next_or(const std::function<void()>& sleep) noexcept override {
        if (!is_collecting_.load())
            return enter({.sleep = &sleep}, [this](error_code& none) { return scheduler_->wait_one(1, none); });
        std::this_thread::yield();
        return false;
    }

    void run_handler(closure& c) noexcept override {
        ++bypassed_queue_;
        run_counted(c);
    }

    void run_counted(closure& c) noexcept {
        if (!client_.run_completion(c))
            --bypassed_queue_;
    }

    // With no reactor, the scheduler does not call run(), so a worker has to enter it while it counts as idle. Handlers
    // are then posted to the pool. The worker is alone there, so when the first I/O object is made it meets the reactor
    // before any of that object's operations, and run() throws it out.
    void while_no_reactor(bool waits_for_turn, const auto& call) noexcept {
        for (unsigned round = 0; is_collecting_.exchange(true); back_off(round++)) {
            if (!waits_for_turn)
                return;
        }
        if (const scoped_value here(collecting, this); !has_io_objects_.load())
            enter({.is_collecting = true}, call);
        is_collecting_.store(false);
    }

    bool enter(visit purpose, const auto& call) noexcept {
        if (is_shut_down_.load()) // an earlier handler has destroyed the pool
            return false;
        const scoped_value in_scheduler(current_visit, &purpose);
        const scoped_value expecting_handler(completing, this);
        try {
            if (error_code none; call(none) == 0) {
                restart_if_stopped();
                return false;
            }
        } catch (const reactor_exists&) {
            return false;
        } catch (...) { // from a handler that is bound to some other executor, and which the pool did not see
            closure rethrow{};
            emplace(rethrow, [error = std::current_exception()] { std::rethrow_exception(error); });
            run_handler(rethrow);
        }
        return has_ended_operations = true;
    }

    // A worker whose operation ended while has_pending() was looking may have stopped the scheduler afterwards.
    void restart_if_stopped() noexcept {
        if (scheduler_->stopped()) {
            const std::lock_guard lock(state_mutex_);
            scheduler_->restart();
        }
    }

    // `usec` is zero if the scheduler has operations to run. Otherwise it calls interrupt() when it gets one.
    void run(long usec, operation_list& ready) override {
        visit& purpose = *current_visit;
        if (purpose.is_collecting)
            throw reactor_exists();
        if (!purpose.sleep || (usec == 0 && !reactor_spins_))
            return reactor_.load()->run(0, ready);
        const scoped_value may_block(purpose.ready, &ready);
        (*purpose.sleep)();
        has_news_.store(false);
    }

    void interrupt() override {
        if (!is_asking_for_work)
            has_news_.store(true);
        reactor_.load()->interrupt();
    }

    static inline constinit thread_local visit* current_visit = nullptr;
    static inline constinit thread_local bool has_ended_operations = false;
    static inline constinit thread_local bool is_asking_for_work = false;

    const bool takes_posts_;
    bool reactor_spins_ = false;
    call_guard posts_;
    wake_up wake_up_;
    std::atomic<bool> is_woken_{false};
    std::atomic<bool> is_collecting_{false};
    std::atomic<bool> has_news_{false}; // only the next worker to sleep clears it
    std::atomic<std::size_t> queued_posts_{0};
};

} // namespace

const bool io_driver::is_portable = true;

std::shared_ptr<io_driver> io_driver::install(boost::asio::execution_context& context, client& c, ordering order) {
    const auto driver = std::make_shared<portable_driver>(c, order != ordering::none);
    scheduler_driver::install_scheduler(driver, context, order == ordering::of_one_thread);
    return driver;
}

} // namespace sluice::detail

#endif
