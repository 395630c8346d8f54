"""Makes a small installation with a released evalog, and records what its API shows of it.

    python -m tests.released.make_installation PATH/TO/bin/evalog tests/data/released/format-N

Run it from a checkout of that release, whose schemas and migrations it pins. It takes about two minutes, and
needs Kafka as the tests do. The steps are in `making/`; add one there for each new type of event.
"""

import argparse
import hashlib
import json
import lzma
import shutil
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition

from deploy.kafka.broker import QUICK_START, Broker
from tests.released.answers import ask, describe
from tests.released.client import outside_service
from tests.released.installation import KEY_FILES, ROOT, stored_events
from tests.released.making import datasets, questions, runs, settings, traces
from tests.released.making.workshop import Workshop
from tests.support.processes import free_port

# Finished hours and days of rollups are merged every 30 seconds, and the API does not show when that is done.
SETTLING_SECONDS = 35


def fill(shop, service):
    """Uses the server on three days, and returns the answers that it gives at the end."""
    with shop.on_day(0):
        settings.give_access(shop)
        settings.set_prices(shop)
        datasets.edit_golden(shop)
        traces.send_expiring(shop)
    with shop.on_day(2):
        settings.save_connections(shop, service)
        flow_ids = settings.save_flows(shop)
        datasets.edit_others(shop)
        datasets.commit_large(shop)
        traces.create_rules(shop)
        traces.send_traffic(shop)
        runs.evaluate(shop)
        traces.settle_rules(shop)
        datasets.erase_each_kind(shop)
        settings.save_panels(shop)
        saved_alert = settings.raise_alerts(shop, service)
    with shop.on_day(3):
        runs.leave_unfinished(shop)
        traces.expire_first_day(shop)
        time.sleep(SETTLING_SECONDS)
        asked = [
            *questions.about_datasets(shop),
            *questions.about_traces(shop),
            *questions.about_rules_and_alerts(shop),
            *questions.about_runs(shop),
            *questions.about_flows(*flow_ids),
            *questions.about_settings_and_access(),
            *questions.through_mlflow(shop),
            *questions.repeated_writes(shop, saved_alert),
        ]
        return record(shop, asked)


def record(shop, asked):
    answers, surprises = [], []
    for question in asked:
        is_refused, kept_keys = question.pop("refused", False), question.pop("kept_keys", None)
        status, reply = ask(shop, question, shop.tokens)
        if kept_keys:
            reply = {key: reply[key] for key in kept_keys}
        answers.append(question | {"status": status, "reply": reply})
        if (status != 200) != is_refused:
            surprises.append(f"{describe(question)} got {status}")
    assert not surprises, "\n".join(surprises)
    return answers


def generation_event(executable, directory):
    """Erases something on Kafka, and returns the GenerationStarted that this writes. No embedded log has one."""
    broker = Broker(directory / "kafka", free_port(), free_port(), java_options=QUICK_START)
    broker.start()
    try:
        shop = Workshop(executable, directory, broker.address)
        with shop.on_day(0):
            dataset_id = shop.owner.post("datasets", name="erased")["dataset_id"]
            shop.owner.delete(f"datasets/{dataset_id}")
            datasets.erase(shop, dataset=dataset_id)
        options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 30_000}
        with closing(KafkaConsumer(bootstrap_servers=broker.address, **options)) as consumer:
            consumer.assign([TopicPartition(f"{shop.name}.generations", 0)])
            return next(consumer).value
    finally:
        broker.process.kill()
        broker.process.wait()


def without_owner(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def save(shop, answers, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "log.sqlite.xz").write_bytes(lzma.compress((shop.data_dir / "log.sqlite").read_bytes()))
    with tarfile.open(folder / "tables.tar.xz", "w:xz") as archive:
        archive.add(shop.data_dir / "tables", "tables", filter=without_owner)
    for name in KEY_FILES:
        shutil.copyfile(shop.data_dir / name, folder / name)
    # Each answer is one line, which keeps the file small and lets grep find a request.
    lines = ",\n".join(json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in answers)
    text = f'{{"tokens": {json.dumps(shop.tokens)},\n"answers": [\n{lines}\n]}}\n'
    (folder / "answers.json").write_text(text, "utf-8")
    released = sorted([*ROOT.glob("schemas/avro/*.avsc"), *ROOT.glob("projections/migrations/*.sql")])
    hashes = {str(path.relative_to(ROOT)): hashlib.sha256(path.read_bytes()).hexdigest() for path in released}
    (folder / "released-files.json").write_text(json.dumps(hashes, indent=2) + "\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("evalog", type=Path, help="the release's command, with its Python beside it")
    parser.add_argument("folder", type=Path, help="where the installation is saved")
    arguments = parser.parse_args()
    executable = arguments.evalog.absolute()
    with tempfile.TemporaryDirectory() as scratch, outside_service() as service:
        shop = Workshop(executable, Path(scratch, "embedded"))
        answers = fill(shop, service)
        save(shop, answers, arguments.folder)
        event = generation_event(executable, Path(scratch))
        (arguments.folder / "generation-started.bin").write_bytes(event)
        print(f"Saved {len(stored_events(shop.data_dir))} events and {len(answers)} answers.")


if __name__ == "__main__":
    main()
