"""Benchmark triton_gemm.py, and save the log to hand in.

对 triton_gemm.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("tr_gemm", Path(__file__).parent))
