#pragma once

#include "core/scope.hpp"

#include <sluice/detail/counted.hpp>
#include <sluice/detail/erased_executor.hpp>
#include <sluice/detail/posted_operation.hpp>
#include <sluice/detail/recycler.hpp>
#include <sluice/detail/spin_lock.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/intrusive/slist.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>

namespace sluice::detail {

// A strand that can do something around its handlers, which Asio's cannot: a coroutine task's executor needs that.
class serial_queue : public recycled, public counted<serial_queue>, private posted_operation {
public:
    template <bool Tracked>
    class executor;

    // It starts out running on the calling thread, which must take a reference and go on to call run_first().
    explicit serial_queue(const boost::asio::any_io_executor& inner);
    virtual ~serial_queue();

    // A queue that is only a strand. Unlike Asio's, it fits in an any_io_executor, whose copies so need no memory.
    static boost::asio::any_io_executor make_strand(const boost::asio::any_io_executor& inner);

    boost::asio::any_io_executor get_executor();
    boost::asio::execution_context& context() const noexcept {
        return boost::asio::query(inner_, boost::asio::execution::context);
    }

    // Whether the calling thread is inside a handler of any serial_queue.
    static bool is_inside_any() noexcept { return innermost_turn != nullptr; }

    template <class F>
    void post(F&& f) {
        push(std::make_unique<handler_for<std::decay_t<F>>>(std::forward<F>(f)), false);
    }

protected:
    // Calls start() as the first handler.
    void run_first() noexcept;
    virtual void start() noexcept {}
    // These surround each turn: the handlers that one thread runs in a row.
    virtual void enter() noexcept {}
    virtual void leave() noexcept {}
    // Runs one handler by calling `call(h)`.
    virtual void invoke(void (*call)(void*), void* h) { call(h); }
    bool is_running_here() const noexcept { return innermost_turn == this; }
    // Whether it has ever been given a handler.
    bool was_posted_to() const noexcept { return was_posted_to_.load(std::memory_order_relaxed); }
    // The same as the intrusive_ptr calls, but nearly free during a turn.
    void add_reference() noexcept;
    void remove_reference() noexcept;
    // Outstanding work on the inner executor.
    void add_work() noexcept;
    void remove_work() noexcept;
    // From before the first turn, keeps the inner executor from hearing of any.
    void hide_work() noexcept { work_.store(1); } // the count then never passes zero

private:
    struct handler : recycled, boost::intrusive::slist_base_hook<> {
        virtual ~handler() = default;
        virtual void run_and_free() = 0;
    };

    template <class F>
    struct handler_for final : handler {
        explicit handler_for(F f) : function(std::move(f)) {}

        void run_and_free() override {
            F local(std::move(function));
            delete this;
            std::move(local)();
        }

        F function;
    };

    using handler_list = boost::intrusive::slist<handler, boost::intrusive::cache_last<true>>;
    class turn;

    // Each operation copies its executor a dozen times. So whoever has the turn takes references and units of work from
    // the shared counts in lots, and gives back what is spare when the turn ends. Until then the counts are too high.
    static constexpr unsigned lot = 32;
    // A turn further out does not count: another task's frame and context are in force here.
    static inline constinit thread_local const serial_queue* innermost_turn = nullptr;

    void add_shared_work(std::size_t units) noexcept;
    void remove_shared_work(std::size_t units) noexcept;
    void return_spares() noexcept;
    void push(std::unique_ptr<handler> h, bool may_run_inline);
    void schedule(bool may_run_inline);
    void run() override;
    void drop() noexcept override;
    void update_work_guard() noexcept;

    const boost::asio::any_io_executor inner_;
    const loop_executor* const loop_;  // points into `inner_`, if that is an io_context's executor
    std::atomic<std::size_t> work_{0}; // the number of tracked executors

    handler_list ready_; // this group belongs to whoever has the turn
    std::uint32_t spare_references_ = 0;
    std::size_t spare_work_ = 0;

    spin_lock lock_;                         // guards the rest
    bool has_turn_ = true;                   // it is running, or has been posted to `inner_`
    std::atomic<bool> was_posted_to_{false}; // also read without it
    handler_list waiting_;
    boost::asio::any_io_executor work_guard_; // tracks work on `inner_` while `work_` is not zero
};

inline void serial_queue::add_reference() noexcept {
    if (!is_running_here())
        return intrusive_ptr_add_ref(this);
    if (spare_references_ == 0) {
        add_references(lot);
        spare_references_ = lot;
    }
    --spare_references_;
}

inline void serial_queue::remove_reference() noexcept {
    if (is_running_here())
        ++spare_references_;
    else
        intrusive_ptr_release(this);
}

inline void serial_queue::add_work() noexcept {
    if (!is_running_here())
        return add_shared_work(1);
    if (spare_work_ == 0) {
        add_shared_work(lot);
        spare_work_ += lot;
    }
    --spare_work_;
}

inline void serial_queue::remove_work() noexcept {
    if (is_running_here())
        ++spare_work_;
    else
        remove_shared_work(1);
}

// It fits inside an any_io_executor.
template <bool Tracked>
class serial_queue::executor {
    using blocking = boost::asio::execution::blocking_t;
    using outstanding_work = boost::asio::execution::outstanding_work_t;

public:
    executor(serial_queue& queue, bool never_blocks) noexcept : queue_(&queue), never_blocks_(never_blocks) {
        queue_->add_reference();
        if constexpr (Tracked)
            queue_->add_work();
    }

    executor(const executor& other) noexcept : executor(*other.queue_, other.never_blocks_) {}
    executor(executor&& other) noexcept
        : queue_(std::exchange(other.queue_, nullptr)), never_blocks_(other.never_blocks_) {}
    executor& operator=(const executor&) = delete;

    ~executor() {
        if (!queue_)
            return;
        if constexpr (Tracked)
            queue_->remove_work();
        queue_->remove_reference();
    }

    executor require(blocking::never_t) const noexcept { return {*queue_, true}; }
    executor require(blocking::possibly_t) const noexcept { return {*queue_, false}; }
    executor<true> require(outstanding_work::tracked_t) const noexcept { return {*queue_, never_blocks_}; }
    executor<false> require(outstanding_work::untracked_t) const noexcept { return {*queue_, never_blocks_}; }

    blocking query(blocking) const noexcept { return never_blocks_ ? blocking(blocking::never) : blocking::possibly; }
    static constexpr outstanding_work query(outstanding_work) noexcept {
        return Tracked ? outstanding_work(outstanding_work::tracked) : outstanding_work::untracked;
    }
    boost::asio::execution_context& query(boost::asio::execution::context_t) const noexcept {
        return queue_->context();
    }

    // Also from further in, such as from a handler of another queue that one of its own has dispatched.
    bool running_in_this_thread() const noexcept { return inside<serial_queue>::count(*queue_) > 0; }

    template <class F>
    void execute(F f) const {
        if (!never_blocks_ && queue_->is_running_here())
            std::move(f)();
        else
            queue_->push(std::make_unique<handler_for<F>>(std::move(f)), !never_blocks_);
    }

    bool operator==(const executor&) const noexcept = default;

private:
    serial_queue* queue_; // counted; null once it has been moved from
    bool never_blocks_;
};

} // namespace sluice::detail
