"""Changing a folder's VOC and YOLO labels in place, a picture at a time."""
