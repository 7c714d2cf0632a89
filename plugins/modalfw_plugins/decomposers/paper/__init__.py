"""The network of Jian, Bacsa, Duthé and Chatzi (arXiv 2505.04018), as published. See docs/paper.md."""
