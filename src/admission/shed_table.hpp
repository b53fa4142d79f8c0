#pragma once

#include "admission/shed_rule.hpp"
#include "task/job_details.hpp"

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <map>

namespace sluice::detail {

// Which of a service's queued tasks are to be shed, and when. It has no threads, locks or clocks.
//
// The tasks of one key and priority make a *line*, with a shed_rule of its own, so none is shed for another's backlog.
// A crowd of keys with one task each would escape that, as no line lasts. So once a line's last task has been shed
// after a whole interval, any task that waits for an interval goes, until an interval passes without such a one.
class shed_table {
public:
    explicit shed_table(shedding settings) noexcept : settings_(settings) {}

    // The job must have details, and live until it is removed.
    void add(job& j);
    // It does nothing for a job that is not here.
    void remove(job& j, time_point now) noexcept;

    // Removes and returns a task that must go, if there is one.
    job* take_stale(time_point now) noexcept;
    // Until then, take_stale() has nothing to do.
    time_point next_look() const noexcept { return by_due_.empty() ? never : by_due_.begin()->due; }

private:
    friend shed_entry;

    using line_name = std::pair<int, std::optional<std::string>>;

    struct line : boost::intrusive::set_base_hook<> {
        explicit line(shedding settings) noexcept : rule(settings) {}
        friend bool operator<(const line& a, const line& b) noexcept { return a.due < b.due; }

        shed_rule rule;
        boost::intrusive::list<boost::intrusive::list_base_hook<>> entries;
        const line_name* name = nullptr;
        time_point due = never;
    };

    time_point crowd_deadline(time_point stamp) const noexcept;
    static void erase(shed_entry& entry) noexcept;
    void plan(line& l, time_point now) noexcept;

    const shedding settings_;
    std::map<line_name, line> lines_;
    boost::intrusive::multiset<line> by_due_;
    time_point crowded_until_ = time_point::min();
};

} // namespace sluice::detail
