"""Benchmark triton_softmax.py, and save the log to hand in.

对 triton_softmax.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tr_softmax", Path(__file__).parent))
