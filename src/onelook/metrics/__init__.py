"""COCO and VOC scores, their uncertainty, and the choice of threshold."""
