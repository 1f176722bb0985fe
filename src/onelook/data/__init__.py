"""Datasets: reading them as people save them, and the tools around them."""
