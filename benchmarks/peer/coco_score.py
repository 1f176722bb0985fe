"""pycocotools' side of the scoring race. Takes TRUTH RESULTS."""

import json
import sys
import time

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

truth = COCO(sys.argv[1])
found = truth.loadRes(sys.argv[2])
start = time.perf_counter()
judge = COCOeval(truth, found, "bbox")
judge.evaluate()
judge.accumulate()
judge.summarize()
print(json.dumps({"ap": judge.stats[0], "seconds": time.perf_counter() - start}))
