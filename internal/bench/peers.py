"""Reads pairs as JSON on standard input, runs them through one engine, and prints the pairs a second."""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Callable
from typing import TypedDict

HITS = 5


class Pair(TypedDict):
    session: str
    title: str
    text: str
    keywords: list[str]


def fts5(folder: str) -> Callable[[Pair], None]:
    db = sqlite3.connect(os.path.join(folder, "session.db"))
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("CREATE VIRTUAL TABLE results USING fts5(title, text, tokenize = 'porter unicode61')")
    best = "SELECT title, snippet(results, 1, '', '', '', 60) FROM results(?) ORDER BY rank LIMIT ?"

    def serve(pair: Pair) -> None:
        db.execute(best, (" OR ".join(f'"{word}"' for word in pair["keywords"]), HITS)).fetchall()
        with db:
            db.execute("INSERT INTO results VALUES (?, ?)", (pair["title"], pair["text"]))

    return serve


def tantivy(_folder: str) -> Callable[[Pair], None]:
    import tantivy

    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", stored=True, tokenizer_name="en_stem")
    index = tantivy.Index(builder.build())  # in memory, its best case: on disk each commit waits for several syncs
    index.config_reader("manual")
    writer = index.writer(num_threads=1)

    def serve(pair: Pair) -> None:
        searcher = index.searcher()
        for _, address in searcher.search(index.parse_query(" ".join(pair["keywords"]), ["text"]), HITS, count=False).hits:
            searcher.doc(address)
        writer.add_document(tantivy.Document(text=pair["title"] + "\n" + pair["text"]))
        writer.commit()  # or the next search would not see it
        index.reload()

    return serve


def main(engine: str, folder: str) -> None:
    work: list[Pair] = json.load(sys.stdin)
    sessions: dict[str, Callable[[Pair], None]] = {}
    for number, name in enumerate({pair["session"] for pair in work}):
        os.mkdir(own := os.path.join(folder, str(number)))
        sessions[name] = {"fts5": fts5, "tantivy": tantivy}[engine](own)
    started = time.perf_counter()
    for pair in work:
        sessions[pair["session"]](pair)
    print(len(work) / (time.perf_counter() - started))


if __name__ == "__main__":
    main(*sys.argv[1:])
