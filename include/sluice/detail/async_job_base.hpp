#pragma once

// The parts of an asynchronous operation that do not depend on the type of its handler.

#include <sluice/detail/job.hpp>
#include <sluice/detail/operation_timer.hpp>
#include <sluice/detail/posted_operation.hpp>

#include <boost/asio/cancellation_type.hpp>
#include <boost/intrusive/list_hook.hpp>

#include <memory>

namespace sluice::detail {

class async_job_base;

// What cancelling an operation does.
enum class on_cancel : unsigned char {
    stop_waiting, // the job is someone else's, and goes on
    interrupt,    // job::interrupt(), and the operation still waits for the job to finish
    cancel        // job::cancel()
};

// Lives in the handler's cancellation slot. As with Asio's own I/O objects it stays there after completion, since only
// the signal's owner may touch the slot; by then it has no effect.
class SLUICE_DECL async_job_canceller {
public:
    explicit async_job_canceller(on_cancel effect);

    void operator()(boost::asio::cancellation_type type) const;

private:
    friend async_job_base;
    class detachable_wait;

    on_cancel effect_;
    job_ptr target_;
    std::shared_ptr<detachable_wait> wait_; // with on_cancel::stop_waiting
};

// An operation waits for a job, and is then posted. Until it has run, it is among the pending_operations of its
// handler's context.
class SLUICE_DECL async_job_base : public job_waiter,
                                   public posted_operation,
                                   public boost::intrusive::list_base_hook<> {
public:
    using job_waiter::job_waiter;

    void wake() noexcept final;

    bool aborted = false; // the wait was cancelled; the job goes on

protected:
    ~async_job_base();

    // `context` is the handler's, and null if its executor names none.
    void prepare(boost::asio::execution_context* context, std::shared_ptr<operation_timer> timer);
    // The operation may be gone when this returns. With `owns_variables`, `j` may refer to what the handler owns.
    void start(job& j, async_job_canceller* canceller, bool owns_variables) noexcept;

    // Hands the operation to the handler's executor.
    virtual void post() noexcept = 0;
    // Calls a handler of cancel_after's whose timer is pending. All that it does then is to cancel that timer.
    virtual void cancel_timer() noexcept = 0;

private:
    friend pending_operations;

    enum class stage : unsigned char { waiting, posted, too_late };

    void abandon() noexcept;

    bool owns_variables_ = false;
    bool is_listed_ = false; // by `pending_`
    std::atomic<stage> stage_{stage::waiting};
    job* awaited_ = nullptr;
    pending_operations* pending_ = nullptr;
    std::shared_ptr<job_waiter> stand_in_; // if there is one, the job has that in place of the operation
    std::shared_ptr<operation_timer> timer_;
};

} // namespace sluice::detail
