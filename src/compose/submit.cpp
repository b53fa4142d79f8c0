#include "task/context_watch.hpp"

#include <sluice/submit.hpp>

namespace sluice::detail {

void settle_at_termination(boost::asio::execution_context& context, job& j) {
    if (const std::shared_ptr<context_watch> watch = context_watch::find(context))
        watch->add(j);
}

} // namespace sluice::detail
