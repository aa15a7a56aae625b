"""A run's state after its last whole round, in one file, so that its parts cannot disagree."""

from dataclasses import dataclass
from pathlib import Path

import msgpack
import numpy as np

from xssguard.atomic import write_atomically
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol.compression import Vector
from xssguard.federation.storage import FORMAT_VERSION
from xssguard.records.runs import RunReport, write_report

CHECKPOINT = "checkpoint.msgpack"


@dataclass
class RunState:
    """`model` is the evidence for lessons, or the hybrid as safetensors. `pace` scales its step."""

    report: RunReport
    model: bytes
    velocity: Vector
    pace: float = 1.0

    def save(self, folder: Path) -> None:
        document = {
            "format_version": FORMAT_VERSION,
            "report": self.report.model_dump_json(),
            "model": self.model,
            "velocity": self.velocity.astype("<f4").tobytes(),
            "pace": self.pace,
        }
        write_atomically(folder / CHECKPOINT, msgpack.packb(document))
        write_report(folder, self.report)

    @classmethod
    def load(cls, folder: Path) -> "RunState | None":
        path = folder / CHECKPOINT
        try:
            document = msgpack.unpackb(path.read_bytes())
            if document["format_version"] > FORMAT_VERSION:
                raise FederationError(f"{path} was written by a newer release. Upgrade xssguard.")
            report = RunReport.model_validate_json(document["report"])
            velocity = np.frombuffer(document["velocity"], "<f4")
            return cls(report, document["model"], velocity, document["pace"])
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise FederationError(f"{path} is damaged. Restore it, or start a new run.") from error
