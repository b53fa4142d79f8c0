#pragma once

// What sluice::submit() asks of the compiled library.

#include <sluice/detail/job.hpp>

#include <boost/asio/any_io_executor.hpp>

namespace sluice::detail {

class engine;

// Lets the tasks of a thread_pool run `j` themselves, rather than wait for it.
SLUICE_DECL void make_helpable(engine& pool, job& j);
// Cancels `j` when `context` terminates, if that is a service.
SLUICE_DECL void settle_at_termination(boost::asio::execution_context& context, job& j);
// Runs `t` here. If it is a coroutine task, it continues on `executor`.
SLUICE_DECL void run_on(task& t, const boost::asio::any_io_executor& executor);

} // namespace sluice::detail
