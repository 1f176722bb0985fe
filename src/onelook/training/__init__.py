"""The one trainer. Needs torch."""
