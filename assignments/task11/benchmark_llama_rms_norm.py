"""Benchmark llama_rms_norm.py, and save the log to hand in.

对 llama_rms_norm.py 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
    sys.exit(tilecamp.benchmark("llama_rms_norm", Path(__file__).parent))
