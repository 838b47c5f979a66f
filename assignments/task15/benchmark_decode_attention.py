"""Benchmark decode_attention.py, and save the log to hand in.

对 decode_attention.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tl_decode_attention", Path(__file__).parent))
