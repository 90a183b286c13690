import pytest

BELL = """\
mqrig: 1
params: {presses: 1, loud: false, rooms: [hall]}
devices:
  button:
    rules:
      - action: press
        send: {topic: door/ring}
  bell:
    vars: {rings: 0}
    show: [rings]
    invariant: {it counts up: rings >= 0}
    rules:
      - received: door/ring
        set: {rings: "${rings + 1}"}
acceptance:
  it rings:
    - act: button.press
    - expect: bell.rings == presses
      within: 3s
monitors:
  it is quick:
    when: {sent: door/ring}
    then: {received: door/ring}
    within: 1s
"""

UNTRIED = """\
  a knock is heard:
    when: {sent: hall/knock}
    then: {received: hall/knock}
    within: 1s
"""


@pytest.fixture
def bell():
    """A scenario that passes, with a judge of each kind."""
    return BELL


@pytest.fixture
def untried():
    """The same, and a monitor that has nothing to judge."""
    return BELL + UNTRIED
