"""Benchmark prefix_sum.py, and save the log to hand in.

对 prefix_sum.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tl_mend_prefix_sum", Path(__file__).parent))
