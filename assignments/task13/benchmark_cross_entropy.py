"""Benchmark cross_entropy.py, and save the log to hand in.

对 cross_entropy.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tl_cross_entropy", Path(__file__).parent))
