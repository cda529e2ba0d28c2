"""The answer that a slow, repeated or killed job must match."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from harness.sandbox import Sandbox


def runs_of_each_statement(warehouse: Sandbox, result_id: str) -> Counter[str]:
    own = (s for s in warehouse.statements() if s["query_tag"] == f"plumbline:{result_id}")
    return Counter(f"{statement['sql']} {statement['bindings']}" for statement in own)


def without_ids(value: Any) -> Any:
    if isinstance(value, dict):
        ids = ("result_id", "cite", "page_url", "query_id")
        return {name: without_ids(field) for name, field in value.items() if name not in ids}
    return [without_ids(item) for item in value] if isinstance(value, list) else value


@dataclass
class FastDiagnosis:
    """What one call gives when nothing is slow."""

    answer: Any
    statements: Counter[str]

    def assert_equalled(self, answer: Any, warehouse: Sandbox) -> None:
        assert without_ids(answer) == without_ids(self.answer)
        assert runs_of_each_statement(warehouse, answer["result_id"]) == self.statements
        assert set(self.statements.values()) == {1}
