#pragma once

#include "limiter/batch_runner.hpp"
#include "limiter/context_link.hpp"
#include "limiter/limiter_shutdown.hpp"
#include "limiter/limiter_store.hpp"
#include "limiter/limiter_view.hpp"
#include "limiter/limiter_waits.hpp"

namespace sluice::detail {

// Owns the parts of a limiter, which may outlive the sluice::limiter itself.
class limiter_core {
public:
    // Throws std::invalid_argument naming the setting that is wrong.
    static std::shared_ptr<dispatcher> make(std::vector<limiter_target> targets, limiter_options settings,
                                            rejection_policy on_reject, std::shared_ptr<alarm_clock> timekeeper);
    // The limiter's destructor.
    static void close(dispatcher& limiter) noexcept;

    limiter_core(std::vector<limiter_target> targets, limiter_options settings, rejection_policy on_reject,
                 std::shared_ptr<alarm_clock> timekeeper);

private:
    const error_handler on_error_;
    limiter_store store_{dispatcher_};
    limiter_shutdown shutdown_{dispatcher_};
    limiter_waits waits_{dispatcher_};
    limiter_view view_{dispatcher_};
    batch_runner batches_{dispatcher_};
    service_parts parts_;
    dispatcher dispatcher_;
    context_link link_{dispatcher_};
};

} // namespace sluice::detail
