"""The parts of benchmark.py. Each returns its result as Markdown."""
