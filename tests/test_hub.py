"""Checkpoints that cannot be used, from a mock of the Hub on loopback and from a directory."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tokenizers

import ease_jax.train
import esca_jax.train
from tests.helpers import ROOT, training_arguments


class RefusingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", self.path.split("/")[2])
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD


@pytest.mark.parametrize(
    ("error_code", "cause"),
    [("GatedRepo", "is a gated model. Please log in with `hf auth login`"), ("RepoNotFound", "Repository Not Found")],
)
def test_a_refused_download_names_its_cause_in_one_line(corpus, tmp_path, error_code, cause):
    arguments = training_arguments(corpus, tmp_path / "run", **{"model.encoder": f"owner/{error_code}"})
    with HTTPServer(("127.0.0.1", 0), RefusingHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        environment["HF_HUB_ETAG_TIMEOUT"] = "10"
        command = [sys.executable, "-m", "esca_jax.train", *arguments]
        process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        server.shutdown()
    assert (process.returncode, process.stderr.count("\n")) == (1, 1) and cause in process.stderr, process.stderr


@pytest.mark.parametrize(
    ("trainer", "key"), [(esca_jax.train, "encoder"), (ease_jax.train, "extractor"), (ease_jax.train, "abstractor")]
)
def test_another_family_is_named_before_its_tokenizer_is_read(corpus, tmp_path, capsys, trainer, key):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5"}))
    tokenizers.SentencePieceUnigramTokenizer().save(str(tmp_path / "tokenizer.json"))  # It has no start token.
    assert trainer.main(training_arguments(corpus, tmp_path / "run", **{f"model.{key}": tmp_path})) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{tmp_path} is a t5 model, where b" in line
