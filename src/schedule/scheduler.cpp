#include <sluice/scheduler.hpp>

#include "schedule/executor_schedule.hpp"
#include "schedule/virtual_time.hpp"

namespace sluice {

scheduler::scheduler(const boost::asio::any_io_executor& executor, error_handler on_error)
    : schedule_calls(std::make_shared<detail::executor_schedule>(executor, "scheduler", std::move(on_error))) {}

scheduler::scheduler(manual_clock& clock, error_handler on_error)
    : schedule_calls(clock.time_->make_schedule(std::move(on_error))) {}

scheduler::~scheduler() {
    schedule_->end();
    schedule_->request_stop();
}

} // namespace sluice
