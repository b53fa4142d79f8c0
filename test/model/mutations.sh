# Sourced by `run`. Each entry breaks a copy of one shipped file with a sed script, and names the check that must then
# fail:  mutation NAME CHECK SCRIPT

mutations_of include/sluice/detail/spin_lock.hpp
mutation lock_is_relaxed spin_lock_orders_its_holders 's/order_acquire/order_relaxed/'
mutation unlock_is_relaxed spin_lock_orders_its_holders 's/order_release/order_relaxed/'

mutations_of src/core/counter.hpp
mutation counter_store_is_relaxed task_is_fetched_or_popped_once 's/order_release/order_relaxed/'

mutations_of src/queue/fifo_queue.cpp
mutation closing_takes_no_lock shutdown_leaves_no_accepted_task '/::set_door(\|::empty(/,/^}/ {/tail_lock_/d}'
mutation door_is_read_before_lock last_worker_strands_no_task \
    '/::push(/,/^}/ s/return result::closed;/& lock.unlock(); lock.lock();/'
mutation push_counts_after_unlock bound_is_exact 's/accepted_.add();/lock.unlock(); & lock.lock();/'
mutation staff_do_not_meet_consumers blocked_submitter_misses_no_room '/meet_consumers/d'
mutation empty_takes_no_lock task_wakes_a_sleeper '/::empty(/,/^}/ {/tail_lock_/d}'
mutation pop_takes_no_lock task_is_evicted_or_taken_once \
    '/::pop_one(/,/^}/ s/std::unique_lock lock(head_lock_)/spin_lock own; std::unique_lock lock(own)/'
mutation sweep_ignores_producers sweep_keeps_live_tasks_in_order '/::sweep(/,/^}/ {/tail_lock_/d}'

mutations_of src/queue/steal_deque.hpp
mutation pop_does_not_recheck task_is_stolen_or_popped_once 's/if (front == back)/if (false)/'
mutation steal_takes_no_lock task_is_stolen_or_popped_once '/ steal(/,/^    }/ {/lock_guard/d}'
mutation deque_empty_takes_no_lock blocked_owner_is_robbed '/ empty(/,/^    }/ {/lock_guard/d}'

mutations_of src/workers/work_count.hpp
mutation watch_is_not_atomic last_worker_strands_no_io 's/word_.fetch_or(watched)/word_.store(word_.load() | watched)/'
mutation remove_does_not_recheck watcher_hears_the_last_work_end \
    's/!word_.compare_exchange_weak(.*))/(word_.fetch_sub(one), false))/'

mutations_of src/workers/parking_lot.cpp
mutation park_does_not_recheck task_wakes_a_sleeper 's/has_work = client_.has_work()/has_work = false/'
mutation park_ignores_ticket stop_wakes_every_sleeper 's/ || ticket != epoch_.get()//'
mutation searcher_does_not_hand_on_tasks blocked_task_does_not_hold_up_the_next 's/ || client_.has_work()//'
mutation searcher_does_not_hand_on_reactor blocked_task_does_not_hold_up_io 's/reactor_is_unattended() || //'
mutation poller_is_not_woken task_wakes_the_poller 's/return rouse_poller();/return;/'
mutation poller_keeps_its_post blocked_task_does_not_hold_up_io '/has_poller_.store(false)/d'
mutation quiet_ignores_work idle_means_every_task_has_run 's/!has_work && all_asleep()/all_asleep()/'

mutations_of src/workers/parking_lot.hpp
mutation notify_is_relaxed new_io_gets_a_poller \
    's/needs_wake(state_.load())/needs_wake(state_.load(std::memory_order_relaxed))/'
mutation producer_does_not_pin pool_outlives_the_wake_up '/const visit pin/d'

mutations_of include/sluice/detail/job.hpp
mutation reference_drop_is_relaxed last_owner_frees_the_result 's/order_acq_rel/order_relaxed/'

mutations_of src/task/job.cpp
mutation claim_ignores_cancel cancel_or_run_gives_one_outcome '/::claim(/,/^}/ s/phase_ != phase::queued || //'
mutation outcome_is_relaxed cancel_or_run_gives_one_outcome '/::announce(/,/^}/ s/order_release/order_relaxed/'
mutation attach_does_not_recheck cancel_or_run_gives_one_outcome 's/if (reached(w.until_))/if (false)/'
mutation start_ignores_cancel cancel_before_start_prevents_the_run '/::start(/,/^}/ s/phase_ != phase::loose/false/'
mutation cancel_settles_early settled_cancel_has_made_room \
    '/::end_unstarted(/,/^}/ s/milestone::decided/milestone::settled/'

mutations_of src/task/job_wait.cpp
mutation waiter_leaves_before_wake timed_waiter_leaves_safely 's/!j.detach(ticket)/(j.detach(ticket), false)/'

mutations_of src/metrics/label_slot.hpp
mutation show_is_relaxed borrowed_label_stays_alive '/ show(/,/^    }/ s/order_acq_rel/order_relaxed/'
mutation reader_keeps_reference borrowed_label_stays_alive 's/intrusive_ptr_release(copy.get())//'
