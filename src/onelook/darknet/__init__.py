"""Darknet's files and the networks that they describe, without torch."""
