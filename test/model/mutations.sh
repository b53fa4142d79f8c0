# Sourced by `run`. Each entry breaks a copy of one shipped file with a sed script, and names the check that must then
# fail. A header comes with a source that uses the function which is changed.
#
#   mutations_of FILE [SOURCE]
#   mutation NAME CHECK SCRIPT

mutations_of include/sluice/detail/spin_lock.hpp src/task/job.cpp
mutation lock_is_relaxed spin_lock_orders_its_holders 's/order_acquire/order_relaxed/'
mutation unlock_is_relaxed spin_lock_orders_its_holders 's/order_release/order_relaxed/'

mutations_of src/core/counter.hpp src/workers/parking_lot.cpp
mutation counter_store_is_relaxed task_is_fetched_or_popped_once 's/order_release/order_relaxed/'

mutations_of src/core/call_guard.hpp test/model/checks/taking.cpp
mutation close_does_not_wait closed_guard_has_no_users 's/word_.load() \/ one != own/false/'

mutations_of src/queue/fifo_queue.cpp
mutation closing_takes_no_lock shutdown_leaves_no_accepted_task '/::set_open(\|::empty(/,/^}/ {/tail_lock_/d}'
mutation open_is_read_before_lock last_worker_strands_no_task \
    '/::push_checked(/,/^}/ s/return result::closed;/& lock.unlock(); lock.lock();/'
mutation push_counts_after_unlock bound_is_exact \
    '/::push_checked(/,/^}/ s/accepted_.add();/lock.unlock(); & lock.lock();/'
mutation unchecked_pushes_ignore_room bound_is_exact 's/tail_.index + room/most_slots + 0 * room/'
mutation push_does_not_meet_consumers blocked_submitter_misses_no_room '/meet_consumers/d'
mutation empty_takes_no_lock task_wakes_a_sleeper '/::empty(/,/^}/ {/tail_lock_/d}'
mutation pop_takes_no_lock task_is_evicted_or_taken_once \
    '/::pop_one(/,/^}/ s/if (!head_lock_.try_lock())/if (false)/'
mutation withdraw_ignores_consumers merging_keeps_live_tasks_in_order '/::withdraw(/,/^}/ {/head_lock_/d}'
mutation merge_leaves_stale_links merging_keeps_live_tasks_in_order 's/link(slot, into);/;/'
mutation merge_forgets_holes merging_keeps_live_tasks_in_order 's/freed += std::exchange/std::exchange/'

mutations_of src/queue/lockfree_queue.cpp
mutation pop_misses_a_move lockfree_queue_keeps_its_order 's/if (!front_in_use_.load())/if (has_entry)/'

mutations_of src/queue/priority_queue.cpp
mutation new_level_wakes_nobody new_priority_wakes_a_sleeper 's/consumers_.notify();/;/'

mutations_of src/queue/steal_deque.hpp test/model/checks/taking.cpp
mutation pop_does_not_recheck task_is_stolen_or_popped_once 's/if (front == back)/if (false)/'
mutation steal_takes_no_lock task_is_stolen_or_popped_once 's/const std::unique_lock lock(lock_, std::try_to_lock)/const bool lock = true/'

mutations_of src/queue/steal_deque.hpp src/pool/local_queues.cpp
mutation deque_empty_takes_no_lock blocked_owner_is_robbed '/ empty(/,/^    }/ {/lock_guard/d}'

mutations_of src/pool/local_queues.cpp
mutation woken_owner_stays_hidden blocked_owner_is_robbed '/::mark_awake(/,/^}/ {/fetch_or/d}'

mutations_of src/queue/consumer_signal.hpp src/queue/fifo_queue.cpp
mutation producer_is_not_awaited consumers_outlive_the_wake_up '/const producer_guard guard/d'

mutations_of src/workers/work_count.hpp test/model/checks/admission.cpp
mutation watch_is_not_atomic last_worker_strands_no_io 's/word_.fetch_or(watched)/word_.store(word_.load() | watched)/'
mutation remove_does_not_recheck watcher_hears_the_last_work_end \
    's/!word_.compare_exchange_weak(.*))/(word_.fetch_sub(one), false))/'

mutations_of src/workers/parking_lot.cpp
mutation park_does_not_recheck task_wakes_a_sleeper 's/must_stay_awake = has_work()/must_stay_awake = false/'
mutation park_ignores_ticket stop_wakes_every_sleeper 's/ || ticket != epoch_.get()//'
mutation searcher_does_not_hand_on_tasks blocked_task_does_not_hold_up_the_next '/::end_search(/,/^}/ s/ || has_work()//'
mutation searcher_does_not_hand_on_reactor blocked_task_does_not_hold_up_io 's/!has_poller_.load() || //'
mutation poller_is_not_woken task_wakes_a_sleeper '/::wake_one(/,/^}/ {/io_.wake/d}'
mutation quiet_ignores_work idle_means_every_task_has_run 's/!must_stay_awake && all_asleep()/all_asleep()/'
mutation sleeper_leaves_the_reactor_empty blocked_task_does_not_hold_up_io-portable 's/berth::reactor : berth::own/berth::reactor : berth::either/'

mutations_of src/workers/parking_lot.hpp src/workers/parking_lot.cpp
mutation quiet_ignores_the_scheduler idle_means_every_task_has_run-portable 's/ || io_.has_news(has_workers)//'

mutations_of src/workers/work_loop.hpp src/pool/pool_core.cpp
mutation ticket_is_read_late stop_wakes_every_sleeper 's/\(park(\*self_.sleeper, \)ticket/\1lot_.ticket()/'
mutation poller_keeps_what_it_found new_io_finds_a_poller 's/std::exchange(self_.sleeper->has_collected, false)/false/'
mutation sleeper_keeps_spare_work join_waits_for_work_and_no_longer '/ found look_or_sleep(/,/^    }/ {/settle/d}'

mutations_of src/pool/pool_core.cpp
mutation driver_overtakes_the_queue posts_keep_their_order_across_the_first_io_object-portable \
    's/queue_.has_backlog_in_order()/false/'
mutation join_ignores_work join_waits_for_work_and_no_longer '/::ends_when_quiet(/,/^}/ s/ || outstanding().any()//'

mutations_of include/sluice/detail/counted.hpp src/task/task.cpp
mutation reference_drop_is_relaxed last_owner_frees_the_result 's/order_acq_rel/order_relaxed/'
mutation last_reference_is_relaxed last_owner_frees_the_result 's/order_acquire/order_relaxed/'

mutations_of src/task/job.cpp
mutation claim_ignores_cancel cancel_or_run_gives_one_outcome '/::claim(/,/^}/ s/phase_ != phase::queued || //'
mutation outcome_is_relaxed cancel_or_run_gives_one_outcome '/::announce(/,/^}/ s/order_release/order_relaxed/'
mutation attach_does_not_recheck cancel_or_run_gives_one_outcome 's/if (reached(w.until_))/if (false)/'
mutation start_ignores_cancel cancel_before_start_prevents_the_run '/::start(/,/^}/ s/phase_ != phase::loose/false/'
mutation cancel_settles_early settled_cancel_has_made_room \
    '/::end_unstarted(/,/^}/ s/milestone::decided/milestone::settled/'
mutation waiter_is_unlinked_late waiter_is_woken_or_detached_once \
    '/::announce(/,/^}/ s/unlink(\*w);/lock.unlock(); lock.lock(); &/'
mutation ring_is_left_open waiter_is_woken_or_detached_once '/w.next_->previous_ = w.previous_;/d'

mutations_of src/task/job_wait.cpp
mutation waiter_leaves_before_wake timed_waiter_leaves_safely 's/!j.detach(\*this)/(j.detach(*this), false)/'

mutations_of src/metrics/label_slot.hpp test/model/checks/taking.cpp
mutation show_is_relaxed borrowed_label_stays_alive '/ show(/,/^    }/ s/order_acq_rel/order_relaxed/'
mutation reader_keeps_reference borrowed_label_stays_alive 's/intrusive_ptr_release(copy.get())//'

mutations_of src/limiter/dispatcher.cpp
mutation release_grants_nothing released_slot_reaches_the_next_task '/::finish(/,/^}/ {/follow_up/d}'
mutation waiters_are_not_served waiter_for_room_gets_the_freed_slot 's/ && !state.parts.entrance.has_waiters()//'
mutation end_is_not_reconsidered limiter_terminates_after_its_last_task '/parts.control.reconsider();/d'

mutations_of src/limiter/limiter_state.hpp src/limiter/limiter_core.cpp
mutation dead_task_keeps_its_slot cancelled_task_passes_its_slot_on '/slots.release(held);/d'

mutations_of src/limiter/dispatcher.hpp src/limiter/dispatcher.cpp
mutation core_goes_during_a_call closed_limiter_goes_with_its_last_permit 's/--owner_.calls_ == 0 && //'

mutations_of src/limiter/batch_runner.hpp src/limiter/limiter_core.cpp
mutation last_batch_hands_nothing_on tasks_take_the_slot_in_turn '/ run_batch(/,/^    }/ {/follow_up/d}'

mutations_of src/limiter/slot_table.hpp src/limiter/dispatcher.cpp
mutation limit_is_one_too_high tasks_take_the_slot_in_turn '/ has_free_slot(/,/}/ s/< limit_/<= limit_/'

mutations_of src/limiter/limiter_run.cpp
mutation skipped_permit_keeps_its_slot cancelled_acquire_leaks_no_slot '/::skipped(/,/^}/ s/limiter.finish(\*this)/void()/'

mutations_of src/admission/waiting_line.cpp
mutation waiter_does_not_look_again waiter_for_room_gets_the_freed_slot \
    '/::join(/,/^}/ s/serve(std::move(lock));/lock.unlock();/'
