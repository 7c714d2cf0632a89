"""How `modalfw identify` goes through its records: one by one or on a Dask cluster, keeping what is already done.

A `Job` turns a `Task` into an `Outcome`, in any process. Only the command's own process writes to the output folder,
so a worker that is killed, or runs a task twice, can leave nothing behind.
"""
