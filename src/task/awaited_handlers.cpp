#include "task/awaited_handlers.hpp"

#include "core/scope.hpp"
#include "task/task_frame.hpp"

#include <sluice/detail/async_job.hpp>
#include <sluice/detail/interruptible_wait.hpp>

#include <boost/asio/post.hpp>

#include <algorithm>

namespace sluice::detail {

namespace asio = boost::asio;

class awaited_handlers::ticket : public boost::intrusive::list_base_hook<> {
public:
    explicit ticket(std::shared_ptr<awaited_handlers> all) : owner(std::move(all)) {
        const std::lock_guard lock(owner->mutex_);
        owner->tickets_.push_back(*this);
    }
    ticket(const ticket&) = delete;

    ~ticket() {
        const std::lock_guard lock(owner->mutex_);
        owner->tickets_.erase(owner->tickets_.iterator_to(*this));
        ++owner->returned_;
        owner->changed_.notify_all();
    }

    bool is_awaited() const noexcept {
        if (is_excused || !task)
            return !is_excused;
        return !task_frame::holds(*task) && (!task->is_handed_back() || task->reached(milestone::decided));
    }

    static inline constinit thread_local ticket* running_here = nullptr;

    const std::shared_ptr<awaited_handlers> owner;
    job_ptr task;
    bool is_excused = false;
};

class awaited_handlers::executor {
    using blocking = asio::execution::blocking_t;

public:
    executor require(blocking::never_t) const noexcept { return *this; }
    static constexpr blocking query(blocking) noexcept { return blocking::never; }

    asio::execution_context& query(asio::execution::context_t context) const noexcept {
        return asio::query(asio::system_executor(), context);
    }

    // The function is destroyed inside the scope, as its captures may own the service.
    template <class F>
    void execute(F f) const {
        asio::post(asio::system_executor(), [kept = held, f = std::move(f)]() mutable {
            const scoped_value in_handler(ticket::running_here, kept.get());
            F(std::move(f))();
        });
    }

    bool operator==(const executor&) const noexcept = default;

    std::shared_ptr<ticket> held;
};

asio::any_io_executor awaited_handlers::make_executor() {
    return executor{std::make_shared<ticket>(shared_from_this())};
}

void awaited_handlers::set_task(const asio::any_io_executor& erased, job& task) noexcept {
    if (const auto* e = target_of<executor>(erased)) {
        const std::lock_guard lock(e->held->owner->mutex_);
        e->held->task = &task;
        e->held->owner->changed_.notify_all();
    }
}

void awaited_handlers::wait(const std::stop_token& stop) {
    excuse_caller();
    std::unique_lock lock(mutex_);
    const auto is_awaited = [](const auto& hook) { return static_cast<const ticket&>(hook).is_awaited(); };
    if (!changed_.wait(lock, stop, [&] { return std::ranges::none_of(tickets_, is_awaited); }))
        throw_stop_requested();
}

std::uint64_t awaited_handlers::progress() const {
    const std::lock_guard lock(mutex_);
    return returned_;
}

void awaited_handlers::excuse_caller() noexcept {
    if (ticket* const own = ticket::running_here; own && own->owner.get() == this) {
        const std::lock_guard lock(mutex_);
        own->is_excused = true;
        changed_.notify_all();
    }
}

void awaited_handlers::on_handed_back() noexcept {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
}

void set_awaited_task(const asio::any_io_executor& fallback, job& task) noexcept {
    awaited_handlers::set_task(fallback, task);
}

} // namespace sluice::detail
