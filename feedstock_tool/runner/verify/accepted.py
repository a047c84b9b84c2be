"""The findings of verification that a recipe accepts, each with its reason."""

from feedstock_tool.recipe.model import Job

KEY = "accepted-findings"  # under `extra`


def is_accepted(job: Job, finding: str) -> bool:
    return bool(job.document["extra"][KEY][finding].text.strip())


def how_to_accept(finding: str) -> str:
    return f"if it is meant, write `{finding}: REASON` under `extra`, `{KEY}`"
