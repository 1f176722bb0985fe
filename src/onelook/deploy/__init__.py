"""A model file in other forms, without torch."""
