"""`modalfw fit --preset paper`."""

from typing import Any


class PaperPreset:
    def settings(self) -> dict[str, Any]:
        return {
            "imputer": "feature-propagation",
            "decomposer": "paper",
            "estimator": "peak-rdt",
            "shape_encoder": "paper",
            "options": {"peak-rdt": {"segment_share": 256 / 2000}},  # not in samples, as records differ in rate
            "epochs": 5000,
            "batch_size": 64,
            "even_batches": False,
            "learning_rate": 3e-4,
            "step_decay": 0.92,
            "step_epochs": 1000,
            "max_gradient_norm": None,
            "validation_share": 5 / 85,
            "keep": "last",
            "checkpoint_seconds": 60.0,
        }
