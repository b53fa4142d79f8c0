#pragma once

#include <sluice/detail/counted.hpp>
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

    // It starts out running on the calling thread, which must go on to call run_first().
    explicit serial_queue(const boost::asio::any_io_executor& inner);
    virtual ~serial_queue();

    boost::asio::any_io_executor get_executor();

    template <class F>
    void post(F&& f) {
        push(std::make_unique<handler_for<std::decay_t<F>>>(std::forward<F>(f)), false);
    }

protected:
    // Calls start() as the first handler.
    void run_first() noexcept;
    virtual void start() noexcept = 0;
    // These surround each batch of handlers.
    virtual void enter() noexcept = 0;
    virtual void leave() noexcept = 0;
    // Runs one handler by calling `call(handler)`.
    virtual void invoke(void (*call)(void*), void* handler) = 0;
    // Outstanding work on the inner executor.
    void add_work() noexcept;
    void remove_work() noexcept;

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

    bool is_running_here() const noexcept;
    void push(std::unique_ptr<handler> h, bool may_run_inline);
    void schedule(bool may_run_inline);
    void run() override;
    void drop() noexcept override;
    void update_work_guard() noexcept;

    const boost::asio::any_io_executor inner_;
    std::atomic<std::size_t> work_{0}; // the number of tracked executors
    handler_list ready_;               // belongs to whoever has the turn

    spin_lock lock_;       // guards the rest
    bool has_turn_ = true; // it is running, or has been posted to `inner_`
    handler_list waiting_;
    boost::asio::any_io_executor work_guard_; // tracks work on `inner_` while `work_` is not zero
};

// It fits inside an any_io_executor.
template <bool Tracked>
class serial_queue::executor {
    using blocking = boost::asio::execution::blocking_t;
    using outstanding_work = boost::asio::execution::outstanding_work_t;

public:
    executor(serial_queue& queue, bool never_blocks) noexcept : queue_(&queue), never_blocks_(never_blocks) {
        if constexpr (Tracked)
            queue_->add_work();
    }

    executor(const executor& other) noexcept : executor(*other.queue_, other.never_blocks_) {}
    executor(executor&&) noexcept = default;
    executor& operator=(const executor&) = delete;

    ~executor() {
        if (Tracked && queue_)
            queue_->remove_work();
    }

    executor require(blocking::never_t) const noexcept { return {*queue_, true}; }
    executor require(blocking::possibly_t) const noexcept { return {*queue_, false}; }
    executor<true> require(outstanding_work::tracked_t) const noexcept { return {*queue_, never_blocks_}; }
    executor<false> require(outstanding_work::untracked_t) const noexcept { return {*queue_, never_blocks_}; }

    blocking query(blocking) const noexcept { return never_blocks_ ? blocking(blocking::never) : blocking::possibly; }
    boost::asio::execution_context& query(boost::asio::execution::context_t context) const noexcept {
        return boost::asio::query(queue_->inner_, context);
    }

    template <class F>
    void execute(F f) const {
        if (!never_blocks_ && queue_->is_running_here())
            std::move(f)();
        else
            queue_->push(std::make_unique<handler_for<F>>(std::move(f)), !never_blocks_);
    }

    bool operator==(const executor&) const noexcept = default;

private:
    boost::intrusive_ptr<serial_queue> queue_;
    bool never_blocks_;
};

} // namespace sluice::detail
