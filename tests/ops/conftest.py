from helpers.backends import cuda, device, fused_device  # noqa: F401
