#pragma once

// The classes that headers name without needing their definitions.

namespace sluice {

class executor_service;
class io_pool;
class loop_monitor;
class task;
class task_service;
class thread_pool;
template <class T>
class future;
template <class T>
class shared_future;

namespace detail {

class carried_value;
class dispatcher;
class drain_subject;
class engine;
class failure_sink;
class gate;
class histogram_recorder;
class io_pool_core;
class job;
class job_set;
class job_waiter;
class monitor_core;
class pending_operations;
class permit_job;
class pool_core;
class retry_call;
class retry_core;
class schedule_core;
class service_core;
class task_order;
class task_owner;
class virtual_time;
struct coroutine_body;
struct job_details;
struct owner_link;
struct service_parts;

} // namespace detail
} // namespace sluice
