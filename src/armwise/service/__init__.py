"""The decision service: HTTP, the event log and the reward join.

A call passes `gate` and `routes` to `service`. `writer` commits calls in groups, each bandit's under the lock
of its `book`, where `intake` stores decisions, `join` adds their rewards, and the closer appends to the `log`.
Each process keeps `replicas`: a `replica` of every bandit, whose `learner` applies that log.
"""
