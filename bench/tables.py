"""The tables of the docs, by name. Each is a list of rows, from column headings to cells."""

from collections import defaultdict
from collections.abc import Callable
from statistics import mean

import records

# Percent on Split CIFAR-100, from the two papers that docs/benchmarks.md names.
PUBLISHED = {
    "finetune": 3.7,
    "offline": 49.7,
    "ewc": 3.7,
    "lwf": 7.2,
    "agem": 3.6,
    "er": 17.0,
    "mir": 18.2,
    "gss": 11.3,
    "icarl": 19.2,
    "gdumb": 22.1,
    "cndpm": 14.0,
    "scr": 37.4,
    "er-ncm": 26.2,
    "mir-ncm": 25.7,
    "aser-ncm": 24.3,
    "er-1000": 7.6,
    "mir-1000": 7.6,
}
Table = Callable[[], list[dict[str, str]]]


def table(
    study: str, columns: dict[str, str], keep: Callable[[dict], bool] = lambda row: True
) -> Table:
    """`columns` has a format string for each heading. A cell that lacks a value stays blank."""

    def cell(template: str, row: dict) -> str:
        try:
            return template.format_map(row)
        except KeyError:
            return ""

    def lines() -> list[dict[str, str]]:
        return [
            {heading: cell(template, row) for heading, template in columns.items()}
            for row in with_published(records.rows(study))
            if keep(row)
        ]

    return lines


def with_published(rows: list[dict]) -> list[dict]:
    return [
        row | {"published": PUBLISHED[row["case"]]} if row["case"] in PUBLISHED else row
        for row in rows
    ]


def machines() -> list[dict[str, str]]:
    studies = defaultdict(list)
    for path in sorted(records.RESULTS.glob("*.json")):
        for machine in sorted({row["machine"] for row in records.rows(path.stem)}):
            studies[machine].append(f"`{path.stem}`")
    return [{"Machine": name, "Studies": ", ".join(own)} for name, own in studies.items()]


def ablation() -> list[dict[str, str]]:
    parts = defaultdict(dict)
    for row in records.rows("ablation"):
        parts[row["without"]][row["case"]] = row
    whole, lines = parts.get("nothing", {}), []
    for part, rows in parts.items():
        form, start = ("{:.1f}", 0) if rows is whole else ("{:+.1f}", 1)
        points = {n: 100 * (rows[n]["accuracy"] - start * whole[n]["accuracy"]) for n in rows}
        cells = {name: form.format(points[name]) if name in rows else "" for name in whole}
        timed = [name for name in rows if "cpu_seconds" in rows[name]]
        times = [rows[name]["cpu_seconds"] / whole[name]["cpu_seconds"] for name in timed]
        ends = {"Mean": form.format(mean(points.values())), "Time": times and f"{mean(times):.0%}"}
        lines.append({"Without": part, **cells, **{key: ends[key] or "" for key in ends}})
    return lines


ACCURACY = {"Accuracy": "{accuracy:.1%}"}
SPEED = {"Images a second": "{images_per_second:,.0f}", "Peak memory": "{peak_mb:,.0f} MB"}
STREAM = {"Options": "`{options}`", "Slots": "{slots:,}", **ACCURACY}
GFLOP = {"GFLOP a stream image": "{gflop_per_image:.1f}"}
STEPS = {
    "Case": "`{case}`",
    "edge-cl": "{step_ms:.0f} ms",
    "Avalanche": "{peer_step_ms:.0f} ms, for `{peer}`",
    "Speed-up": "{speed_up:.1f}×",  # noqa: RUF001
}

TABLES: dict[str, Table] = {
    "machines": machines,
    "headline": table(
        "learning",
        {"Learner": "{learner}", **ACCURACY, **SPEED},
        lambda row: row["data"] == "grocery",
    ),
    "learning": table(
        "learning",
        {
            "Data": "{data}",
            "Learner": "{learner}",
            "Runs": "{runs}",
            **ACCURACY,
            "Estimate": "{estimate:.1%}",
            "Calibration error": "{calibration_error:.3f}",
            **SPEED,
        },
    ),
    "fixed_camera": table(
        "fixed_camera",
        {
            "Set": "{data}",
            "Class": "{label}",
            "Test images": "{images:,}",
            "Recall": "{recall:.1%}",
            "In the worst seed": "{lowest_recall:.0%}",
            "Mean confidence": "{confidence:.2f}",
        },
    ),
    "first_answer": table(
        "first_answer",
        {
            "Learner": "{learner}",
            "Photos": "{photos}",
            "Until the answer": "{seconds:.1f} s",
            "Recall of the new class": "{recall:.0%}",
        },
    ),
    "orders": table(
        "orders",
        {
            "Data": "{case}",
            "Taught": "{order}",
            **ACCURACY,
            "Calibration error": "{calibration_error:.3f}",
        },
    ),
    "wide_frames": table("wide_frames", {"Lamp": "{case}", "Input": "{image_size} px", **ACCURACY}),
    "ablation": ablation,
    "unknown": table(
        "unknown",
        {
            "Data": "{case}",
            "AUROC": "{auroc:.2f}",
            "Taught classes": "{taught:.1%}",
            "The same, at `--reject-rate 0.1`": "{taught_at_higher_rate:.1%}",
            "Untaught classes": "{untaught:.1%}",
            "Other sets": "{other_scenes:.1%}",
            "Blocked views": "{blocked:.0%}",
        },
    ),
    "changes": table(
        "changes",
        {
            "Command": "`{case}`",
            "Accuracy after it": "{accuracy:.1%}",
            "The default model, on the same images": "{default_accuracy:.1%}",
            "Files that hold the label": "{files_with_label}",
        },
    ),
    "suggest": table(
        "labelling",
        {
            "Data": "{case}",
            "Labels a round": "{round}",
            "One round": "{suggested_1:.1%}",
            "As many at random": "{random_1:.1%}",
            "Two rounds": "{suggested_2:.1%}",
            "As many": "{random_2:.1%}",
            "1.5 times as many": "{random_3:.1%}",
            "3 times as many": "{random_6:.1%}",
        },
        lambda row: "round" in row,
    ),
    "suggest_time": table(
        "labelling",
        {
            "Data": "{data}",
            "`predict`": "{predict:.1f} s",
            "`suggest`": "{suggest:.1f} s",
            "Ratio": "{ratio:.2f}",
            "With no model": "{no_model:.1f} s",
        },
        lambda row: row["case"] == "time",
    ),
    "suggest_memory": table(
        "labelling",
        {"Images": "{images:,}", "Budget": "{budget}", "Peak memory": "{peak_mb:,.0f} MB"},
        lambda row: row["case"] == "100000",
    ),
    "audit": table(
        "labelling",
        {
            "Data": "{data}",
            "Labels swapped": "{swapped}",
            "Of those, in the top tenth": "{found:.0%}",
            "Of those, `suggested` is right": "{suggested_rightly:.0%}",
        },
        lambda row: row["case"] == "audit",
    ),
    "budgets": table(
        "budgets",
        {
            "Budget": "`{options}`",
            "Plan": "`{method}`, `{backbone}`, {image_size} px, {buffer:,} slots",
            "Predicted memory": "{predicted_mb:,.0f} MB",
            **SPEED,
            **ACCURACY,
        },
    ),
    "exports": table(
        "exports",
        {
            "File": "{case}",
            **ACCURACY,
            "The learner's": "{learner_accuracy:.1%}",
            "Agreement": "{agreement:.1%}",
            "Size": "{megabytes:.1f} MB",
            "One image": "{latency_ms:.1f} ms",
            "Exporting takes": "{seconds:.0f} s and {peak_mb:,.0f} MB",
        },
    ),
    "commands": table(
        "commands",
        {"Command": "{command}", "Seconds": "{seconds:.2f}", "Peak memory": "{peak_mb:,.0f} MB"},
    ),
    "latency": table(
        "running",
        {
            "Between the questions": "{between}",
            "Questions": "{questions:,}",
            "p50": "{p50_ms:.1f} ms",
            "p99": "{p99_ms:.1f} ms",
            "Slowest": "{slowest_ms:.1f} ms",
        },
        lambda row: row["case"] == "latency",
    ),
    "new_classes": table(
        "running",
        {
            "Sixth photo right": "{next_right} of {classes}",
            "The six requests, at most": "{slowest_ms:.0f} ms",
            "Recall on test images": "{recall:.1%}",
        },
        lambda row: row["case"] == "new-classes",
    ),
    "http_overhead": table(
        "serving",
        {
            "Way": "{way}",
            "p50": "{p50_ms:.1f} ms",
            "p99": "{p99_ms:.1f} ms",
            "Added": "{added_ms:.1f} ms",
        },
        lambda row: row["case"] == "overhead",
    ),
    "http_clients": table(
        "serving",
        {
            "Clients": "{clients}",
            "Lessons saved": "{saved} of {sent}",
            "Lessons a second": "{images_per_second:.0f}",
            "p50": "{p50_ms:.0f} ms",
            "p99": "{p99_ms:.0f} ms",
        },
        lambda row: row["case"] == "clients",
    ),
    "further_models": table(
        "serving",
        {
            "Models": "{models}",
            "Resident": "{resident_mb:.0f} MB",
            "Each further one": "{further_mb:.0f} MB",
        },
        lambda row: row["case"] == "models",
    ),
    "reaction": table(
        "serving",
        {
            "Images known": "{images}",
            "p50": "{p50_ms:.0f} ms",
            "Slowest of 5": "{slowest_ms:.0f} ms",
        },
        lambda row: row["case"] == "reaction",
    ),
    "page": table(
        "page",
        {"Camera": "{camera}", "p50": "{p50_ms:.0f} ms", "Slowest": "{slowest_ms:.0f} ms"},
    ),
    "writes": table(
        "writes",
        {
            "Method": "`{case}`",
            "The MODEL folder": "{folder_mb:.0f} MB",
            "Written by a lesson of three photos": "{written_mb:.0f} MB",
        },
    ),
    "retrieval": table(
        "retrieval",
        {
            "Data": "{case}",
            "Retrieval": "`{retrieval}`",
            **ACCURACY,
            "Points over `uniform`": "{points_over_uniform:+.1f} ± {interval:.1f}",
            "CPU seconds": "{cpu_seconds:.1f}",
        },
    ),
    "scratch": table("scratch", {**STREAM, "Training": "{train_seconds:.0f} s", **GFLOP}),
    "published": table("published", {**STREAM, "Published": "{published}%", **GFLOP}),
    "cndpm_schedule": table(
        "cndpm_schedule",
        {
            "Schedule": "{case}",
            "Task": "{task}",
            "Sent to its expert": "{right_expert:.0%}",
            "Right, given that expert": "{right_class:.0%}",
        },
    ),
    "inspection": table(
        "inspection",
        {
            "Data": "{data}",
            "Learner": "{learner}",
            "Good images": "{images:.0f}",
            "AUROC": "{auroc:.1%}",
            "Caught": "{caught:.0%}",
            "False alarms": "{false_alarms:.0%}",
            "Learning": "{learn_seconds:.0f} s",
            "Answers a second": "{answers_per_second:.1f}",
            "With a 10% coreset": "{default_answers_per_second:.1f}",
            "Peak memory": "{peak_mb:,.0f} MB",
        },
    ),
    "batch_replay": table("batch_replay", {"Method": "`{case}`", **ACCURACY}),
    "step_time": table("step_time", STEPS),
    "cuda_steps": table(
        "cuda",
        {"GPU": "{gpu}", **STEPS, "edge-cl": "{step_ms:.1f} ms"},
        lambda row: "step_ms" in row,
    ),
    "cuda_learning": table(
        "cuda",
        {
            "GPU": "{gpu}",
            "Case": "`{case}`",
            "Images a second": "{images_per_second:,.0f}",
            **ACCURACY,
            **GFLOP,
        },
        lambda row: "step_ms" not in row,
    ),
}
