#include "admission/service_parts.hpp"

#include "core/scope.hpp"

namespace sluice::detail {

void service_parts::shutdown() noexcept {
    backend.before_shutdown();
    control.request(run_state::shutdown);
}

// The steps that need memory come before the stop.
std::vector<task> service_parts::shutdown_now(std::vector<std::string>* still_running) {
    control.hold();
    const on_exit let_go([this] { control.let_go(); });
    control.request(run_state::shutdown);
    std::vector<task> left;
    try {
        if (still_running)
            *still_running = backend.running_labels();
        backend.begin_hand_back(left);
    } catch (...) {
        shutdown();
        throw;
    }
    const auto scheduled = std::ssize(left);

    control.request(run_state::stop);
    while (task t = backend.take_next())
        left.push_back(std::move(t));
    std::rotate(left.begin(), left.begin() + scheduled, left.end());
    for (task& t : left)
        entrance.withdraw(t, fate::drained, errc::shut_down);
    backend.stop_running_tasks();
    return left;
}

statistics service_parts::stats() const {
    statistics s = backend.stats();
    tally.add_to(s);
    return s;
}

} // namespace sluice::detail
