// The files built into the binary for `mqrig watch` with no path. The first is the scenario.
[
    ("scenarios/diamh/replay.yaml", include_bytes!("diamh/replay.yaml")),
    ("scenarios/diamh/parts/messages.yaml", include_bytes!("diamh/parts/messages.yaml")),
    ("scenarios/diamh/parts/devices.yaml", include_bytes!("diamh/parts/devices.yaml")),
    ("scenarios/diamh/parts/cloud.yaml", include_bytes!("diamh/parts/cloud.yaml")),
    ("scenarios/diamh/parts/monitors.yaml", include_bytes!("diamh/parts/monitors.yaml")),
    ("scenarios/diamh/parts/spec.yaml", include_bytes!("diamh/parts/spec.yaml")),
    ("glucose-data/underdosed.csv", include_bytes!("../glucose-data/underdosed.csv")),
]
