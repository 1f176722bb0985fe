"""Whole jobs, as users call them from Python and as the command line does."""
