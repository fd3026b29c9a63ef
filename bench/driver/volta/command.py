"""`scripts/bench --volta`: runs the comparison, prints its tables, and records them."""

import argparse
import json
import sys
from dataclasses import asdict

from .. import ROOT
from ..results import Machine, Status
from ..table import markdown, memory, quantity, with_figures
from .peer import KERNELS, Answer, Binary, Peer, Published
from .suite import Comparison, Suite

PAGE = ROOT / "docs/volta.md"


def cost(answer: Answer | None) -> str:
    return "" if answer is None else ", ".join(filter(None, [quantity(answer.seconds, "s"), memory(answer.peak_bytes)]))


def row_cells(row: Comparison) -> list[str]:
    ours = row.whole or row.first_cta
    verdict = "" if ours is None else ours.verdict + ("" if row.whole else " in CTA 0")
    if ours and row.volta and ours.verdict != row.volta.verdict:
        verdict = f"**{verdict}** (Volta: {row.volta.verdict})"
    shares = ["" if share is None else f"{share:.2g}" for share in row.shares()]
    result = ": ".join(filter(None, [row.status, row.note]))
    return [row.name, cost(row.volta), cost(row.first_cta), *shares[:2], cost(row.whole), shares[2], result, verdict]


def tables(rows: list[Comparison], peer: Peer) -> str:
    first_cta = ["Volta, CTA 0", "kerneq, CTA 0", "time ≤ 0.1", "memory ≤ 0.25"]
    header = ["check", *first_cta, "whole launch", "time ≤ 1", "result", "verdict"]
    table = markdown(header, [row_cells(row) for row in sorted(rows, key=lambda row: not row.has_limits)])
    return f"Measured on {Machine.this_one(1)}. Volta's figures are {peer.source}.\n\n{table}"


def compare_with_volta(args: argparse.Namespace) -> int:
    if not (args.volta / KERNELS).is_dir():
        raise ValueError(f"{args.volta} is no checkout of Volta: it has no {KERNELS}")
    peer: Peer = Published(args.volta)
    if args.volta_binary:
        peer = Binary(args.volta, args.volta_binary.resolve(), args.volta_cells)
    rows = []
    for row in Suite(args.build.resolve() / "kerneq", args.volta, peer, args.seconds).compare_all(args.filter):
        print(f"{row.name:32} {row.status:10} {cost(row.whole):20} {row.note}", file=sys.stderr)
        rows.append(row)
    if not rows:
        raise ValueError("--filter matches no check file in bench/volta")

    print(f"\n{tables(rows, peer)}\n", flush=True)
    output = args.output or args.build / "volta.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    saved = {"machine": asdict(Machine.this_one(1)), "volta": peer.source, "rows": [asdict(row) for row in rows]}
    output.write_text(json.dumps(saved, indent=2) + "\n")
    print(f"Wrote {output}", file=sys.stderr)
    if args.record:
        PAGE.write_text(with_figures(PAGE.read_text(), tables(rows, peer)))
        print(f"Wrote {PAGE}", file=sys.stderr)
    return 1 if any(row.status == Status.FAILED for row in rows) else 0
