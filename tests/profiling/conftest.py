from helpers.backends import fused_device  # noqa: F401
