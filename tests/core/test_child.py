import subprocess
import sys

from protocol.child import frame_job

CHILD = """
import sys
from protocol.child import take_job
print(take_job(lambda: None), repr(sys.stdin.read()))
"""


def test_standard_input_is_free_while_a_child_waits_for_its_dismissal():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", CHILD], **pipes) as child:
        child.stdin.write(frame_job(b"job"))
        assert child.wait(30) == 0
        assert child.stdout.read().split() == [b"b'job'", b"''"]


def test_a_child_that_gets_no_job_leaves_quietly():
    done = subprocess.run([sys.executable, "-c", CHILD], input=b"", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
