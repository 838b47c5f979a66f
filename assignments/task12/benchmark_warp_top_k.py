"""Benchmark warp_top_k.py, and save the log to hand in.

对 warp_top_k.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tl_warp_top_k", Path(__file__).parent))
