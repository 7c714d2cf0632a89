"""The built-in plugins, one folder a kind. They load by entry point, as any other plugin does."""
