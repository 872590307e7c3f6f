"""The control loop: caches what the watches deliver, queues jobs, reconciles them and executes the actions."""
