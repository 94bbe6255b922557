"""Writes reference.jsonl: the default model's tokens and vectors, from Hugging Face's tokenizer and ONNX Runtime.

    pip install numpy onnxruntime huggingface_hub 'tokenizers<1' && python reference.py
"""

import json

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

TEXTS = [
    "Nobody can sign in after the certificate was renewed.",
    "",
    "error[E0502]: cannot borrow `self.leases` as mutable (pool/lease.rs:41) $HOME ^a|b~",
    "Übergröße, naïve café, İstanbul, ΟΔΟΣ; “quotes” — and…\u00a0odd\u2003spaces\u200b\x00\x0b\x85here",
    "数据库连接超时。연결 풀이 가득 찼습니다 がぎ 🚀 ok",
    "x" * 101 + " " + "y" * 100,
    "The nightly export retries each failed upload three times, and then pages whoever is on call. " * 30,
]

tokenizer = Tokenizer.from_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
model = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

with open("reference.jsonl", "w") as out:
    for text in TEXTS:
        ids = np.array([tokenizer.encode(text).ids])
        vector = model.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][0].mean(0)
        rounded = [round(float(x), 5) for x in vector / np.linalg.norm(vector)]
        print(json.dumps({"text": text, "ids": ids[0].tolist(), "vector": rounded}, separators=(",", ":")), file=out)
