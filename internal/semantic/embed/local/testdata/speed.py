"""Prints the processor time that the default model takes on one thread, here and in ONNX Runtime, for the same texts.

    pip install numpy onnxruntime huggingface_hub 'tokenizers<1'
    TASKBRIEF_TEST_MODELS=FOLDER python speed.py
"""

import pathlib
import re
import statistics
import subprocess
import tempfile
import time

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
ROUNDS, REPEATS = 5, 10

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.no_truncation()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
rivals = [onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, f"onnx/{name}.onnx"), options) for name in ("model", "model_quantized")]


def theirs(session, tokens, batch):
    ids = np.array([tokenizer.encode("lease " * (tokens - 2)).ids] * batch)
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    session.run(None, inputs)
    started, repeats = time.process_time(), max(REPEATS // batch, 1)
    for _ in range(repeats):
        session.run(None, inputs)
    return (time.process_time() - started) * 1000 / repeats / batch


def ours(binary, tokens):
    flags = ["-test.run=^$", f"-test.bench=RealModel/^{tokens}_", f"-test.benchtime={REPEATS}x", "-test.cpu=1"]
    return float(re.search(r"([\d.]+) cpu-ms/op", subprocess.check_output([binary, *flags], text=True))[1])


with tempfile.TemporaryDirectory() as folder:
    binary = f"{folder}/local.test"
    subprocess.run(["go", "test", "-c", "-o", binary], cwd=pathlib.Path(__file__).resolve().parent.parent, check=True)
    print("tokens", "ours", "float", "float, 8 at once", "8-bit", "8-bit, 8 at once", sep="\t")
    for tokens in (16, 128, 256):
        # They take turns, so that a busy machine slows all alike.
        rounds = [[ours(binary, tokens), *(theirs(each, tokens, batch) for each in rivals for batch in (1, 8))] for _ in range(ROUNDS)]
        print(tokens, *(f"{statistics.median(column):.1f} ms" for column in zip(*rounds, strict=True)), sep="\t")
