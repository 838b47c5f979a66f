"""Benchmark gemm_hopper.py, and save the log to hand in.

对 gemm_hopper.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tl_gemm_hopper", Path(__file__).parent))
