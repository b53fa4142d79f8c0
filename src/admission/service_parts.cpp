#include "admission/service_parts.hpp"

#include "core/scope.hpp"

namespace sluice::detail {

void service_parts::shutdown() noexcept {
    control.steps.before_shutdown();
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
            *still_running = view.running_labels();
        control.steps.begin_hand_back(left);
    } catch (...) {
        shutdown();
        throw;
    }
    for (task& t : left)
        entrance.withdraw(t, fate::drained, errc::shut_down);
    const auto scheduled = std::ssize(left);
    stop(&left);
    std::rotate(left.begin(), left.begin() + scheduled, left.end());
    return left;
}

void service_parts::stop(std::vector<task>* left) noexcept {
    control.request(run_state::stop);
    while (task t = store.take_next()) {
        entrance.withdraw(t, fate::drained, errc::shut_down);
        if (left)
            left->push_back(std::move(t));
    }
    control.steps.stop_running_tasks();
}

std::size_t service_parts::begin_drain(duration grace) noexcept {
    shutdown();
    control.steps.on_drain(grace);
    return 0;
}

void service_parts::cut_off(drain_report& report) {
    report.dropped += control.steps.unaccepted();
    std::vector<task> dropped = shutdown_now(&report.still_running);
    report.dropped += dropped.size();
    for (task& t : dropped)
        entrance.drop(std::move(t), errc::shut_down);
}

statistics service_parts::stats() const {
    statistics s = view.stats();
    tally.add_to(s);
    return s;
}

} // namespace sluice::detail
