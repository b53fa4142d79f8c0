#pragma once

#include "admission/task_backend.hpp"
#include "limiter/key_queue.hpp"
#include "limiter/token_bucket.hpp"

#include <boost/container/small_vector.hpp>

namespace sluice::detail {

// A limiter's decisions: who has a slot, and who gets the next. It has no threads, locks or clocks.
//
// A task waits, then has a slot, then begins. The table holds it until it begins, and its slot until that is
// released.
class slot_table {
public:
    // Throws std::invalid_argument naming the setting that is wrong.
    slot_table(const limiter_options& settings, std::size_t lanes, time_point now);

    std::size_t limit() const noexcept { return limit_; }
    void set_limit(std::size_t limit) noexcept { limit_ = limit; }
    void set_capacity(std::size_t capacity) noexcept { capacity_ = capacity; }

    // The tasks that have not begun, and those of them that have no slot.
    std::size_t size() const noexcept { return arrivals_.size(); }
    std::size_t waiting() const noexcept { return waiting_; }
    std::uint64_t accepted() const noexcept { return accepted_; }
    time_point oldest_stamp() const noexcept { return arrivals_.oldest_stamp(); }

    // Gives a task a slot or queues it, and makes `host` the host of its job. No task that is waiting may be able to
    // start.
    verdict add(std::unique_ptr<limiter_entry> entry, task& t, job_host& host, offer_mode mode, time_point now);
    // The same for a task that comes with a slot.
    bool add_with_slot(std::unique_ptr<limiter_entry> entry, task& t, job_host& host, std::size_t lane) noexcept;

    // Gives a slot to the waiting task whose turn it is. can_grant() must be true.
    void grant_next(time_point now) noexcept;
    bool can_grant(time_point now) noexcept { return keys_.next() && has_free_slot(now); }
    bool has_free_slot(time_point now) const noexcept {
        return under_way_ < limit_ && (!rate_ || rate_->ready_at() <= now);
    }
    // Whether a task that has waited since before `sequence` could take a free slot.
    bool has_candidate_before(std::uint64_t sequence) noexcept;
    // When the rate allows the next start; `never` if the limit does not.
    time_point rate_allows_at() const noexcept { return under_way_ < limit_ ? rate_->ready_at() : never; }
    // Whether a task waits that its key would let start.
    bool has_candidate() noexcept { return keys_.next() != nullptr; }

    // Takes a free slot for the empty key, and gives any back.
    slot take_slot(time_point now) noexcept { return take_slot(keys_.empty_key(), now); }
    slot reserved(std::size_t lane) noexcept { return {&keys_.empty_key(), lane}; }
    void release(slot held) noexcept;

    // The tasks that have a slot, in the order in which they got it. Permits are kept apart, since they need no
    // executor.
    entry_line& ready(std::size_t lane) noexcept { return lanes_[lane].ready; }
    entry_line& ready_permits() noexcept { return ready_permits_; }

    // These choose a task, or return null.
    static limiter_entry* find(const job& j) noexcept { return arrival_list<limiter_entry>::find(j); }
    limiter_entry* oldest() noexcept { return arrivals_.empty() ? nullptr : &arrivals_.oldest(); }
    limiter_entry* victim(std::optional<std::string_view> key) noexcept;
    // In the order in which they would have begun. It may only be passed to remove().
    limiter_entry* first_to_hand_back() noexcept;

    // These take a task out. After begin() the caller has its slot; remove() gives that back.
    closure begin(limiter_entry& entry) noexcept;
    closure remove(limiter_entry& entry) noexcept;

private:
    struct lane_state {
        entry_line ready;
        std::size_t slots = 0;
    };

    slot take_slot(key_state& key, time_point now) noexcept;
    void give_slot(limiter_entry& entry, slot held) noexcept;
    entry_line& line_of(limiter_entry& entry) noexcept;
    limiter_entry& pop_order() noexcept;
    void unqueue(limiter_entry& entry) noexcept;

    std::size_t limit_;
    std::size_t capacity_;
    const bool takes_keys_;
    const std::unique_ptr<task_order> order_; // if there is one, the keys' lines only keep the order of arrival
    const std::unique_ptr<token_bucket> rate_;
    arrival_list<limiter_entry> arrivals_;
    key_queue keys_;
    boost::container::small_vector<lane_state, 1> lanes_;
    entry_line ready_permits_;
    std::size_t next_lane_ = 0;
    std::size_t under_way_ = 0;
    std::size_t waiting_ = 0;
    std::uint64_t accepted_ = 0;
};

// The limit that `value` gives. Throws std::invalid_argument naming `setting` if it is below 1.
std::size_t checked_limit(count value, const char* setting);

} // namespace sluice::detail
