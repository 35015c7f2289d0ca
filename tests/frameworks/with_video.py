"""The example for video. scripts/check-frameworks runs it."""

import subprocess
import sys

from tests.support.daemon import REPOSITORY


def test_the_video_classifier_learns_which_way_things_move(tmp_path):
    command = [sys.executable, REPOSITORY / "examples/video_classifier.py", tmp_path / "videos"]
    assert float(subprocess.check_output(command, text=True).split()[-1].rstrip("%")) >= 90
