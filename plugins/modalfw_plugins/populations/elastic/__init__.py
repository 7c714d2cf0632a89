"""Structures of one design, which share an elastic model whose properties GraphSAGE predicts."""
