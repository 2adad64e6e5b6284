"""Drives tenon-server with NVIDIA's client of the Open Inference Protocol.

pip install 'tritonclient[grpc]'
python triton_client_test.py BUILD/bin
"""

import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

PROGRAMS = Path(sys.argv.pop(1)).resolve()
HEADERS = {"authorization": "Bearer sesame"}


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Gives the address of a server of the folder's model."""
    flags = "--listen 127.0.0.1:0 --model digits=m.onnx --token-file token --log-level warning"
    flags += " --tls-cert server.pem --tls-key server.key"
    command = [str(PROGRAMS / "tenon-server"), *flags.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
    assert server.returncode == 0


class TritonClient(unittest.TestCase):
    client: Any
    x: Any
    expected: Any

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

        def run(program: str | Path, words: str) -> None:
            subprocess.run([program, *words.split()], cwd=folder, check=True, capture_output=True)

        cls.x = np.random.default_rng(0).random((6, 1, 12, 12), dtype=np.float32)
        np.save(folder / "x.npy", cls.x)
        np.save(folder / "labels.npy", np.arange(6) % 3)
        run(PROGRAMS / "tenon", "train zoo:cnn --data x.npy --labels labels.npy --save m.onnx")
        run(PROGRAMS / "tenon", "run m.onnx --input x.npy --output y.npy")
        cls.expected = np.load(folder / "y.npy")

        (folder / "token").write_text("sesame\n")
        run(
            "openssl",
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout server.key -out server.pem"
            " -addext subjectAltName=IP:127.0.0.1",
        )
        cls.client = cls.enterClassContext(
            triton.InferenceServerClient(
                cls.enterClassContext(serving(folder)),
                ssl=True,
                root_certificates=str(folder / "server.pem"),
                channel_args=[("grpc.enable_http_proxy", 0)],
            )
        )

    def infer(self, x: Any, **options: Any) -> Any:
        model = self.client.get_model_metadata("digits", headers=HEADERS)
        given = triton.InferInput(model.inputs[0].name, x.shape, model.inputs[0].datatype)
        given.set_data_from_numpy(x)
        name = model.outputs[0].name
        wanted = [triton.InferRequestedOutput(name, **options)]
        return self.client.infer("digits", [given], outputs=wanted, headers=HEADERS).as_numpy(name)

    def test_health_needs_no_token_and_the_rest_does(self) -> None:
        self.assertTrue(self.client.is_server_live())
        self.assertTrue(self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("digits", headers=HEADERS))
        self.assertFalse(self.client.is_model_ready("letters", headers=HEADERS))
        with self.assertRaisesRegex(InferenceServerException, "UNAUTHENTICATED"):
            self.client.get_server_metadata()

    def test_metadata_describes_the_server_and_the_model(self) -> None:
        self.assertEqual(self.client.get_server_metadata(headers=HEADERS).name, "tenon-server")
        model = self.client.get_model_metadata("digits", "1", headers=HEADERS)
        self.assertEqual(list(model.inputs[0].shape), [-1, 1, 12, 12])
        self.assertEqual(list(model.outputs[0].shape), [-1, 3])

    def test_outputs_are_the_launchers_to_the_bit(self) -> None:
        np.testing.assert_array_equal(self.infer(self.x), self.expected, strict=True)

    def test_errors_come_with_their_code_and_text(self) -> None:
        with self.assertRaisesRegex(InferenceServerException, "INVALID_ARGUMENT.*channels-last"):
            self.infer(self.x.reshape(6, 12, 12, 1))
        with self.assertRaisesRegex(InferenceServerException, "UNIMPLEMENTED.*classification"):
            self.infer(self.x, class_count=2)
        with self.assertRaisesRegex(InferenceServerException, "NOT_FOUND.*letters"):
            self.client.get_model_metadata("letters", headers=HEADERS)


if __name__ == "__main__":
    unittest.main()
