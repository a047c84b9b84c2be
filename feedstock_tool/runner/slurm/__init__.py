"""`build --on slurm`. Slurm places, queues and requeues the work; this package only describes it.

The machine that submits solves and fetches (`supplies`), turns jobs into tasks (`tasks`), and follows them
(`submission`). Each task is an order in the shared cache (`orders`), which a node carries out (`node`).
"""
