"""Gathering pictures from folders, the web, videos and cameras."""
