"""Solves a sparse system by conjugate gradients with IC(0), and runs PageRank, on any device.

python examples/sparse_solve.py 494_bus.mtx --device cuda:0

494_bus is a power network, HB/494_bus in the SuiteSparse Matrix Collection.
"""

import argparse
import time
from typing import Any

import numpy as np
from scipy.sparse.linalg import cg

import unmoat as um

DAMPING = 0.85
STEPS = 130  # DAMPING ** STEPS is under 1e-9


def solve(path: str, device: str) -> None:
    A = um.sparse.mmread(path, device=device).tocsr()
    print(A)
    b = np.ones(A.shape[0])
    for name, M in [("no preconditioner", None), ("IC(0)", um.sparse.ic0(A))]:
        steps: list[Any] = []
        x, _ = cg(A, b, M=M, rtol=1e-8, callback=steps.append)
        residual = np.linalg.norm(A.matvec(x) - b) / np.linalg.norm(b)
        print(f"{name}: {len(steps)} steps, residual {residual:.1e}")


def web(pages: int, device: str) -> um.sparse.csr_array:
    """Row i shares out page i's rank among its links, which favour the first pages."""
    rng = np.random.default_rng(0)
    links = np.minimum(rng.zipf(1.8, pages), 1000)
    sources = np.repeat(np.arange(pages, dtype=np.int32), links)
    targets = (pages * rng.random(sources.size) ** 3).astype(np.int32)
    entries = 1 / links[sources], (sources, targets)
    return um.sparse.csr_array(entries, shape=(pages, pages), device=device)


def page_rank(pages: int, device: str) -> None:
    A = web(pages, device)
    print(A)
    # Each step is ranks = DAMPING * A.T @ ranks + jump, and stays on the device.
    jump = np.full(pages, (1 - DAMPING) / pages)
    everyone = um.sparse.csr_array(jump[:, None], device=device)
    one = um.to_device(np.ones(1), device)
    ranks, spare = (um.to_device(np.full(pages, 1 / pages), device) for _ in range(2))
    incoming = A.T.tocsr()
    start = time.perf_counter()
    for _ in range(STEPS):
        um.sparse.spmv(everyone, one, out=spare)
        ranks, spare = um.sparse.spmv(incoming, ranks, alpha=DAMPING, beta=1, out=spare), ranks
    seconds = time.perf_counter() - start

    found = ranks.numpy()
    error = abs(DAMPING * (A.to_scipy().T @ found) + jump - found).sum()
    print(
        f"PageRank: {STEPS} steps in {seconds:.2f} s; the best pages are {np.argsort(-found)[:5]}"
    )
    print(f"ranks sum to {found.sum():.8f}, and by SciPy their equation is off by {error:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("matrix", help="a positive definite matrix, in a Matrix Market file")
    parser.add_argument("--device", default="cpu", help="cpu, cuda:0, hip:0 or opencl:0")
    parser.add_argument("--pages", type=int, default=1_000_000, help="the size of the graph")
    arguments = parser.parse_args()
    try:
        solve(arguments.matrix, arguments.device)
        page_rank(arguments.pages, arguments.device)
    except (OSError, ValueError, um.Error) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
