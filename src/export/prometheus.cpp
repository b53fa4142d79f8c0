#include <sluice/prometheus.hpp>

#include "core/report.hpp"

#include <boost/locale/utf.hpp>

#include <charconv>
#include <set>

namespace sluice {
namespace {

// The format escapes three characters and must be valid UTF-8, so a stray byte becomes U+FFFD.
std::string pool_label(std::string_view name) {
    std::string label = "pool=\"";
    for (const char *at = name.data(), *end = at + name.size(); at != end;) {
        const char* const first = at;
        const auto code = boost::locale::utf::utf_traits<char>::decode(at, end);
        if (code == boost::locale::utf::illegal || code == boost::locale::utf::incomplete) {
            label += "\xEF\xBF\xBD";
            at = first + 1;
        } else if (code == '"' || code == '\\' || code == '\n') {
            label += {'\\', code == '\n' ? 'n' : *first};
        } else {
            label.append(first, at);
        }
    }
    return label += '"';
}

template <class Number>
std::string number(Number n) {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), n).ptr};
}

std::string seconds(std::chrono::duration<double> d) {
    return number(d.count());
}

class writer {
public:
    explicit writer(std::span<const pool_metrics> pools) : pools_(pools) {
        std::set<std::string> seen;
        for (const pool_metrics& pool : pools) {
            if (!seen.insert(labels_.emplace_back(pool_label(pool.name))).second)
                detail::throw_invalid_argument("the pool name " + detail::in_quotes(pool.name), "is used twice");
        }
    }

    template <class Field>
    void scalar(const char* name, const char* type, const char* help, Field statistics::*field) {
        family(name, type, help, false, [&](const pool_metrics& pool) { sample("", "", number(pool.stats.*field)); });
    }

    void oldest(const char* name, const char* help) {
        family(name, "gauge", help, true,
               [&](const pool_metrics& pool) { sample("", "", seconds(pool.timings->oldest_queued)); });
    }

    void distribution(const char* name, const char* help, histogram task_timings::*field) {
        family(name, "histogram", help, true, [&](const pool_metrics& pool) {
            const histogram& h = (*pool.timings).*field;
            // From a microsecond to a minute. These are edges of our own buckets, so the counts are exact.
            for (int power = 10; power <= 36; power += 2) {
                const std::chrono::nanoseconds edge(std::int64_t{1} << power);
                sample("_bucket", ",le=\"" + seconds(edge) + '"', number(h.samples_up_to(edge)));
            }
            sample("_bucket", ",le=\"+Inf\"", number(h.samples()));
            sample("_sum", "", seconds(h.sum()));
            sample("_count", "", number(h.samples()));
        });
    }

    std::string text() && { return std::move(text_); }

private:
    template <class Write>
    void family(const char* name, const char* type, const char* help, bool needs_timings, Write write) {
        name_ = std::string("sluice_") + name;
        std::string header = "# HELP " + name_ + ' ' + help + "\n# TYPE " + name_ + ' ' + type + '\n';
        for (current_ = 0; current_ < pools_.size(); ++current_) {
            if (!needs_timings || pools_[current_].timings) {
                text_ += std::exchange(header, {});
                write(pools_[current_]);
            }
        }
    }

    void sample(const char* suffix, const std::string& more_labels, const std::string& value) {
        text_ += name_ + suffix + '{' + labels_[current_] + more_labels + "} " + value + '\n';
    }

    std::span<const pool_metrics> pools_;
    std::vector<std::string> labels_;
    std::string text_;
    std::string name_;
    std::size_t current_ = 0;
};

} // namespace

std::string prometheus_text(std::span<const pool_metrics> pools) {
    using s = statistics;
    writer w(pools);
    w.scalar("threads", "gauge", "Worker threads.", &s::threads);
    w.scalar("largest_threads", "gauge", "The most worker threads at any one time.", &s::largest_threads);
    w.scalar("tasks_active", "gauge", "Tasks running.", &s::active);
    w.scalar("tasks_queued", "gauge", "Tasks waiting for a worker or for their time.", &s::queued);
    w.scalar("tasks_submitted_total", "counter", "Tasks offered.", &s::submitted);
    w.scalar("tasks_completed_total", "counter", "Tasks that a worker finished, thrown or not.", &s::completed);
    w.scalar("tasks_failed_total", "counter", "Completed tasks that threw.", &s::failed);
    w.scalar("tasks_rejected_total", "counter", "Tasks refused or discarded.", &s::rejected);
    w.scalar("tasks_caller_ran_total", "counter", "Tasks run by their submitter.", &s::caller_ran);
    w.scalar("tasks_evicted_total", "counter", "Tasks taken out of the queue to make room.", &s::evicted);
    w.scalar("tasks_expired_total", "counter", "Tasks whose deadline passed before they started.", &s::expired);
    w.scalar("tasks_cancelled_total", "counter", "Tasks cancelled before they started.", &s::cancelled);
    w.scalar("tasks_drained_total", "counter", "Tasks handed back at shutdown.", &s::drained);
    w.scalar("continuations_total", "counter", "Continuations run.", &s::continuations);
    w.oldest("oldest_queued_task_age_seconds", "The age of the oldest task in the queue.");
    w.distribution("task_queue_wait_seconds", "Time from submission to start.", &task_timings::queue_wait);
    w.distribution("task_run_seconds", "Time from start to end.", &task_timings::run_time);
    return std::move(w).text();
}

} // namespace sluice
