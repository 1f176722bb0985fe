"""The HTTP interface and the pages that run in a browser."""
