#include "task/context.hpp"

namespace sluice {
namespace detail {
namespace {

constexpr closure_ops job_ops{[](closure& c) {
                                  const job_ptr j(c.as<job*>(), false);
                                  if (j->start())
                                      j->complete();
                              },
                              [](closure& c) noexcept { job_ptr(c.as<job*>(), false)->abandon(); }, true, true};

} // namespace

task to_task(job_ptr j) noexcept {
    closure c{.storage = {}, .ops = &job_ops};
    ::new (static_cast<void*>(c.storage)) job*(j.detach());
    return adopt(c);
}

} // namespace detail

void task::operator()() {
    if (!*this)
        detail::throw_invalid_argument("the task", "is empty: it has run, or was moved from");
    const detail::job_frame frame(nullptr, true); // the caller's own stop request is not this task's
    detail::closure c = detail::release(*this);
    c.ops->run(c);
}

} // namespace sluice
