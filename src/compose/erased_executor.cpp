#include <sluice/detail/erased_executor.hpp>

#include "task/serial_queue.hpp"

#include <sluice/executor_service.hpp>
#include <sluice/thread_pool.hpp>

#include <boost/asio/thread_pool.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;
using asio::any_io_executor;

// Calls `use` with what `erased` holds, if that is one of `Executors`.
template <class... Executors>
bool visit_if(const auto& erased, auto use) {
    return ((target_of<Executors>(erased) && (use(*target_of<Executors>(erased)), true)) || ...);
}

bool visit_if_serial(const auto& erased, auto use) {
    return visit_if<serial_queue::executor<false>, asio::strand<loop_executor>, asio::strand<any_io_executor>,
                    asio::strand<thread_pool::executor_type>, asio::strand<service_executor>, asio::strand<gate>,
                    asio::strand<strand_executor>, asio::strand<asio::thread_pool::executor_type>,
                    asio::strand<asio::system_executor>>(erased, use);
}

} // namespace

any_io_executor recognise(const asio::any_completion_executor& erased) {
    any_io_executor result;
    const auto keep = [&result](const auto& executor) { result = executor; };
    const auto look_in = [&keep](const asio::any_completion_executor& e) {
        return visit_if<any_io_executor, loop_executor, thread_pool::executor_type, service_executor,
                        asio::thread_pool::executor_type, asio::system_executor>(e, keep) ||
               visit_if_serial(e, keep);
    };
    if (erased && !look_in(erased))
        look_in(asio::prefer(erased, execution::outstanding_work.untracked));
    return result;
}

std::function<bool()> serial_test(const any_io_executor& erased) {
    const any_io_executor idle = asio::prefer(erased, execution::outstanding_work.untracked);
    std::function<bool()> test;
    const auto keep = [&test](const auto& executor) {
        test = [executor] { return executor.running_in_this_thread(); };
    };
    if (const auto* pool = target_of<asio::thread_pool::executor_type>(idle);
        pool && asio::query(*pool, execution::occupancy) == 1)
        keep(*pool);
    visit_if_serial(idle, keep);
    return test;
}

} // namespace sluice::detail
