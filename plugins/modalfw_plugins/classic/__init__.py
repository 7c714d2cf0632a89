"""What the classic methods share: `ssi`, `efdd` and `peak-rdt`."""
