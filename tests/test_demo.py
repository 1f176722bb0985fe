from pathlib import Path


def test_the_demo_runs_from_nothing_to_a_report(cli, tmp_path):
    outcome = cli("demo", "--out", tmp_path / "演示", "--time", "8s", "--backbone-weights", "none")
    report = Path(outcome.out.splitlines()[-1].removeprefix("Report: "))
    assert "the test split: 60 pictures" in report.read_text(encoding="utf-8")
    assert len(list((tmp_path / "演示/results").glob("*.jpg"))) == 12
