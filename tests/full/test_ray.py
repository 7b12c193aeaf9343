"""Embeds sentences from Parquet to Parquet on a real, local Ray cluster."""

import os
import signal
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import transformers
from graphkiln import InferenceSession

from bench.zoo import store

ROWS = 10_000
WORDS = (
    "red old small quiet clever happy brave cold fast tall",
    "dogs cats birds boys girls kings cooks farmers sailors doctors",
    "like find carry paint sell hide want clean build watch",
    "boats pots bread stones books trees hats doors lamps bells",
)


@pytest.fixture
def ray(workplace, monkeypatch):
    # Even with usage statistics off, Ray asks the clouds' metadata servers where it runs, unless
    # this file in the home folder tells it.
    (workplace / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(workplace))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # Or a busy machine starves the workers.
    monkeypatch.setenv(
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"
    )  # Keeps it on the loopback address.
    import ray

    ray.init(
        "local",
        num_cpus=3,
        include_dashboard=False,
        object_store_memory=500_000_000,
        _node_ip_address="127.0.0.1",
    )
    yield ray
    ray.shutdown()


def test_no_row_is_lost_or_repeated_when_a_worker_dies(workplace, ray):
    from graphkiln.ray import Predictor, share

    class MortalPredictor(Predictor):
        def __call__(self, batch):
            if ROWS // 2 in batch["id"] and not (workplace / "killed").exists():
                (workplace / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            status = Path("/proc/self/status").read_text()
            shared_kb = int(status.split("RssShmem:")[1].split()[0])
            assert self.threads == 1
            assert shared_kb > 80_000, "the weights must be read from the object store"
            states = super().__call__(batch)["last_hidden_state"]
            return {"id": batch["id"], "embedding": states.mean(axis=1)}

    store.ensure(["minilm"])
    sentences = [" ".join(words) for words in product(*map(str.split, WORDS))]
    tokenise = transformers.AutoTokenizer.from_pretrained(store.facts("minilm")["source"])
    tokens = dict(tokenise(sentences, padding=True))
    table = pa.table({"id": range(ROWS), **tokens})
    pq.write_to_dataset(table, "sentences", max_rows_per_file=500, row_group_size=500)

    ray.data.read_parquet(str(workplace / "sentences")).map_batches(
        MortalPredictor,
        fn_constructor_args=[share(store.model_path("minilm"))],
        compute=ray.data.ActorPoolStrategy(size=2),
        num_cpus=1,
        batch_size=100,
    ).write_parquet(str(workplace / "embeddings"))

    assert (workplace / "killed").exists()
    rows = {row["id"]: row for row in pq.read_table("embeddings").to_pylist()}
    assert pq.read_table("embeddings").num_rows == len(rows) == ROWS
    session = InferenceSession(store.model_path("minilm"))
    for index in (0, ROWS // 2, ROWS - 1):
        (states,) = session.run(None, {name: [column[index]] for name, column in tokens.items()})
        np.testing.assert_allclose(rows[index]["embedding"], states[0].mean(axis=0), atol=1e-4)
