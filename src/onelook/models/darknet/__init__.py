"""Darknet networks in torch: the layers, the three kinds of head, and the way to and from files."""
