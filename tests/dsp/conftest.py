import pytest

from modalfw import _native


@pytest.fixture(params=_native.cpu_variants())
def variant(request):
    before = _native.cpu_variant()
    _native.set_cpu_variant(request.param)
    yield
    _native.set_cpu_variant(before)
