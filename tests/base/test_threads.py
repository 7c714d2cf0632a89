from contextlib import ExitStack

from threadpoolctl import threadpool_info, threadpool_limits

from modalfw.base.threads import limited_threads


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_block_that_ends_leaves_the_limit_of_one_that_still_runs():
    with limited_threads(1):
        pass  # loads every BLAS
    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        before = blas_threads()
        first.enter_context(limited_threads(1))
        second.enter_context(limited_threads(1))
        first.close()
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == before
