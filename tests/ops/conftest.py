from helpers.backends import cuda, device, fused_device  # noqa: F401

collect_ignore = ["cuda_on_cpu"]  # `make test-cuda-on-cpu` builds what it needs, and names it
